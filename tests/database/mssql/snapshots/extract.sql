-- extract/import_step.py: Import._record_tables
SELECT count(*) AS count_1
FROM [tDTUIn_Rejects]

-- extract/import_step.py: Import._record_tables
SELECT count(*) AS count_1
FROM [tDTUIn_AsSent]

-- extract/import_step.py: fill_source
SELECT min([tDTUIn_Typed].[DTUID]) AS min_1
FROM [tDTUIn_Typed]

-- extract/partitions.py: ReadPartition.run
DELETE FROM [tDTUPeople_Untyped] WHERE [tDTUPeople_Untyped].[DTUPartition] = 0
;SELECT @@ROWCOUNT

-- extract/partitions.py: gather
SELECT count(*) AS count_1
FROM [tDTUPeople_Untyped]

