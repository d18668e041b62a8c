-- database/catalogue.py: Catalogue._query
SELECT o.object_id AS id, s.name AS schema_name, o.name, o.type,
CASE WHEN s.name = SCHEMA_NAME() THEN 0 ELSE 1 END AS preference
FROM [sys].objects o WITH (NOLOCK)
JOIN [sys].schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id
WHERE o.object_id = OBJECT_ID(N'[tzDTUJournal]') AND o.type IN ('U', 'V')

-- database/change_log.py: ChangeLog.events
SELECT [#dtu_scratch].[action], [#dtu_scratch].[k0]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[action] != ((CAST(N'U' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) ORDER BY
    [#dtu_scratch].[place]

-- database/change_log.py: ChangeLog.is_changed
INSERT INTO [#dtu_scratch] ([k0]) SELECT [#dtu_scratch].[k0]
FROM [#dtu_scratch]
;SELECT @@ROWCOUNT

-- database/change_log.py: ChangeLog.is_changed
INSERT INTO [#dtu_scratch] ([k0]) SELECT [dbo].[my table].[c]
FROM [dbo].[my table]
WHERE [dbo].[my table].[c] = N'a' OR [dbo].[my table].[c] IS NULL
;SELECT @@ROWCOUNT

-- database/change_log.py: ChangeLog.rows
SELECT [dbo].[my table].[c] AS k0, ((CAST(N'U' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS k1
FROM [dbo].[my table]
WHERE EXISTS (SELECT *
FROM [#dtu_scratch]
WHERE (EXISTS (SELECT [dbo].[my table].[c] INTERSECT SELECT [#dtu_scratch].[k0])))

-- database/dml.py: Dml.lock_rows
SELECT count(*) AS count_1
FROM (SELECT 1 AS one
FROM [#dtu_scratch] JOIN [grade] WITH (XLOCK, ROWLOCK) ON [grade].[ID] = [#dtu_scratch].[K0] AND
    [grade].[Lang] = [#dtu_scratch].[K1]) AS anon_1

-- database/dml.py: Dml.truncate
SELECT count(*) AS count_1
FROM [u]
WHERE [u].[c] IS NOT NULL

-- database/dml.py: Dml.truncate
DELETE FROM [dbo].[t]
;SELECT @@ROWCOUNT

-- database/dml.py: Dml.truncate
SELECT count(*) AS count_1
FROM [SRC]

-- database/dml.py: Dml.truncate
TRUNCATE TABLE [SRC]
;SELECT @@ROWCOUNT

-- database/dml.py: Triggers._ask
SELECT name FROM [sys].[triggers] WITH (NOLOCK) WHERE parent_id = OBJECT_ID(N'[item]') AND
    is_disabled = 0

-- database/dml.py: Triggers.disabled
ALTER TABLE [dbo].[t] DISABLE TRIGGER [name]

-- database/dml.py: Triggers.disabled
ALTER TABLE [dbo].[t] ENABLE TRIGGER [name]

-- database/mssql/bulk.py: BulkCopy._send
INSERT INTO [tDTUIn_Rejects] ([DTURow], [DTUIsGarbage], [DTUGarbageText], [Code], [Name], [Hired],
    [Pay], [DTURejectedBy]) SELECT LEFT(c0, LEN(c0) - 1), LEFT(c1, LEN(c1) - 1), LEFT(c2, LEN(c2) -
    1), LEFT(c1, LEN(c1) - 1), LEFT(c3, LEN(c3) - 1), NULL, NULL, LEFT(c4, LEN(c4) - 1) FROM
    #dtu_scratch
;SELECT @@ROWCOUNT

-- database/mssql/bulk.py: BulkCopy._probe
SELECT LEFT(c0, LEN(c0) - 1) FROM #dtu_scratch

-- database/mssql/bulk.py: BulkCopy._copied
DROP TABLE #dtu_scratch

-- database/mssql/catalogue.py: MssqlCatalogue._objects
SELECT o.object_id AS id, s.name AS schema_name, o.name, o.type,
CASE WHEN s.name = SCHEMA_NAME() THEN 0 ELSE 1 END AS preference
FROM [sys].objects o WITH (NOLOCK)
JOIN [sys].schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id
WHERE (LOWER(s.name) = LOWER(N'') OR N'' = '' AND s.name IN (SCHEMA_NAME(), 'dbo'))
AND o.type IN ('U', 'V') AND (N'tzDTUJournal' = '' OR LOWER(o.name) = LOWER(N'tzDTUJournal')) ORDER
    BY preference

-- database/mssql/catalogue.py: MssqlCatalogue._read_definitions
SELECT name, object_id FROM [sys].objects WITH (NOLOCK)
WHERE type IN ('V', 'P', 'FN', 'IF', 'TF')

-- database/mssql/catalogue.py: MssqlCatalogue.definitions_with
SELECT definition FROM [sys].sql_modules WITH (NOLOCK)
WHERE CHARINDEX(N'tdtu', LOWER(definition)) > 0

-- database/mssql/catalogue.py: MssqlCatalogue.definition
SELECT definition FROM [sys].sql_modules WITH (NOLOCK) WHERE object_id = 1

-- database/mssql/catalogue.py: MssqlCatalogue.allows_truncate
SELECT 1 FROM [far].[sys].tables WITH (NOLOCK)
WHERE object_id = OBJECT_ID(N'[far].[dbo].[t]') AND (
temporal_type <> 0 OR is_replicated = 1 OR is_merge_published = 1 OR is_tracked_by_cdc = 1
OR is_memory_optimized = 1 OR HAS_PERMS_BY_NAME(N'[far].[dbo].[t]', 'OBJECT', 'ALTER') = 0)

-- database/mssql/catalogue.py: MssqlCatalogue.allows_truncate
SELECT v.object_id FROM [far].[sys].views v WITH (NOLOCK)
JOIN [far].[sys].indexes i WITH (NOLOCK) ON i.object_id = v.object_id AND i.index_id = 1

-- database/mssql/catalogue.py: MssqlCatalogue._read.about
SELECT i.name, i.is_primary_key, i.has_filter, i.filter_definition, c.name AS column_name
FROM [sys].indexes i WITH (NOLOCK)
JOIN [sys].index_columns k WITH (NOLOCK)
ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN [sys].columns c WITH (NOLOCK) ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = 1 AND i.is_unique = 1 AND i.is_disabled = 0 AND k.key_ordinal > 0
ORDER BY i.name, k.key_ordinal

-- database/mssql/catalogue.py: MssqlCatalogue._referring_tables
SELECT DISTINCT s.name AS schema_name, o.name FROM [sys].foreign_keys f WITH (NOLOCK)
JOIN [sys].objects o WITH (NOLOCK) ON o.object_id = f.parent_object_id
JOIN [sys].schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id
WHERE f.referenced_object_id = OBJECT_ID(N'[grade]')

-- database/mssql/catalogue.py: MssqlCatalogue._parameters
SELECT c.name, (SELECT MIN(t.name) FROM [sys].types t WITH (NOLOCK) WHERE t.is_user_defined = 0
AND t.name <> 'sysname'
AND t.user_type_id = CASE WHEN u.is_user_defined = 0 AND u.name <> 'sysname'
THEN c.user_type_id ELSE c.system_type_id END) AS native, c.max_length, c.precision, c.scale,
    c.is_output
FROM [sys].parameters c WITH (NOLOCK)
LEFT JOIN [sys].types u WITH (NOLOCK) ON u.user_type_id = c.user_type_id
WHERE c.object_id = 1 AND c.parameter_id > 0 ORDER BY c.parameter_id

-- database/mssql/catalogue.py: MssqlCatalogue.describe
EXEC sp_describe_first_result_set N'...'

-- database/mssql/change_log.py: MssqlChangeLog._state
SELECT CHANGE_TRACKING_CURRENT_VERSION(), CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID(N'[dbo].[my
    table]')),
OBJECT_ID(N'[dbo].[my table]'), HAS_PERMS_BY_NAME(N'[dbo].[my table]', 'OBJECT', 'VIEW CHANGE
    TRACKING'), DB_NAME(),
USER_NAME()

-- database/mssql/change_log.py: MssqlChangeLog._changes
INSERT INTO [#dtu_scratch] SELECT c.SYS_CHANGE_VERSION, CASE c.SYS_CHANGE_OPERATION WHEN 'D' THEN
    'D' ELSE 'U' END, c.[c] FROM CHANGETABLE(CHANGES [dbo].[my table], 4) AS c
;SELECT @@ROWCOUNT

-- database/mssql/connection.py: Mssql._prepare
SET XACT_ABORT, ANSI_WARNINGS, ANSI_NULLS, ANSI_PADDING, ANSI_NULL_DFLT_ON, ARITHABORT,
    CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON; SET IMPLICIT_TRANSACTIONS OFF; SET ROWCOUNT 0;
    SET TEXTSIZE 2147483647; SET DEADLOCK_PRIORITY LOW

-- database/mssql/connection.py: Mssql.write
UPDATE [tzDTUJournal] SET [LastRunID]=1
;SELECT @@ROWCOUNT

-- database/mssql/connection.py: Mssql._write_each
UPDATE [item] SET [A]=CASE WHEN ([#dtu_scratch].[DTUDiffers1] = 1) THEN [#dtu_scratch].[DTUValue1]
    ELSE [item].[A] END FROM [item], [#dtu_scratch] WHERE [item].[ID] = [#dtu_scratch].[DTUOld0] AND
    [item].[Code] = [#dtu_scratch].[DTUValue0] AND [#dtu_scratch].[DTUNew] != 1 AND
    [#dtu_scratch].[DTUWrite] = 1 AND [#dtu_scratch].[DTUWave] BETWEEN 1 AND 4 AND
    [#dtu_scratch].[DTUWave] = 1
;SELECT @@ROWCOUNT

-- database/mssql/connection.py: Mssql._run
EXEC sp_getapplock N'dtu-transaction', 'Shared', 'Transaction'; BEGIN TRANSACTION; SET
    IMPLICIT_TRANSACTIONS ON; SELECT @@TRANCOUNT, DB_NAME()

-- database/mssql/connection.py: Mssql._run
INSERT INTO [tDTUItem] (DTURow, Code) SELECT DTURow, Code FROM v

-- database/mssql/connection.py: Mssql._run
SELECT @@ROWCOUNT, @@TRANCOUNT, DB_NAME()

-- database/mssql/connection.py: Mssql._run
SELECT APPLOCK_MODE('public', N'dtu-transaction', 'Transaction')

-- database/mssql/connection.py: Mssql._run
SET IMPLICIT_TRANSACTIONS OFF; COMMIT TRANSACTION

-- database/mssql/connection.py: Mssql.begin
BEGIN TRANSACTION

-- database/mssql/connection.py: Mssql.commit
COMMIT TRANSACTION

-- database/mssql/connection.py: Mssql._roll_back
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION

-- database/mssql/connection.py: Mssql.has_transaction
SELECT @@TRANCOUNT

-- database/mssql/connection.py: Mssql._lock
DECLARE @granted int; EXEC @granted = sp_getapplock N'dtu-', 'Exclusive', 'Transaction'; IF @granted
    IN (-1, -3) THROW 51222, 'An application lock was not given in time.', 1; IF @granted < 0 THROW
    50000, 'An application lock was refused.', 1

-- database/mssql/connection.py: Mssql.is_present
SELECT APPLOCK_TEST('public', N'dtu-test', 'Exclusive', 'Session')

-- database/mssql/dml.py: MssqlDml.insert_returning_keys
INSERT INTO [#dtu_scratch] ([DTUKey0]) SELECT -1
;SELECT @@ROWCOUNT

-- database/mssql/dml.py: MssqlDml.hold_columns
SELECT TOP 1 1
FROM [grade] WITH (REPEATABLEREAD)

-- database/mssql/dml.py: MssqlDml.given_identities
SET IDENTITY_INSERT [tSlot] ON

-- database/mssql/dml.py: MssqlDml.given_identities
SET IDENTITY_INSERT [tSlot] OFF

-- database/mssql/locks.py: MssqlLocks.start
SET LOCK_TIMEOUT 60000;
SELECT @@SPID, CASE WHEN CAST(SERVERPROPERTY('EngineEdition') AS int) = 5
THEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DATABASE STATE')
ELSE HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE') END

-- database/mssql/rights.py: _has
SELECT HAS_PERMS_BY_NAME(N'[db]', N'DATABASE', N'CREATE TABLE')

-- database/mssql/rights.py: _grants
SELECT USER_NAME()

-- database/mssql/rights.py: _needed
SELECT SCHEMA_NAME()

-- database/mssql/rights.py: to_see_definitions
SELECT OBJECT_SCHEMA_NAME(1), OBJECT_NAME(1)

-- database/mssql/tables.py: MssqlTables.reshape
SELECT QUOTENAME(SCHEMA_NAME(v.schema_id)) + '.' + QUOTENAME(v.name)
FROM sys.views v WITH (NOLOCK) JOIN sys.sql_modules m WITH (NOLOCK) ON m.object_id = v.object_id
WHERE m.is_schema_bound = 0 AND CHARINDEX(LOWER(N't'), LOWER(m.definition)) > 0

-- database/mssql/tables.py: MssqlTables.reshape
EXEC sp_refreshview N'name'

-- database/mssql/tables.py: MssqlTables.drop_index
DROP INDEX IF EXISTS [ix_tzDTUCapture_Source] ON [tzDTUCapture]

-- database/mssql/tables.py: MssqlTables.create_shared
CREATE TABLE [tzDTUJournal] ([FormatVersion] bigint, [LastRunID] bigint)

-- database/mssql/tables.py: MssqlTables.make_shared
IF @@VERSION LIKE 'Microsoft%' EXEC (N'ALTER INDEX ALL ON [tzDTULease] SET (ALLOW_PAGE_LOCKS =
    OFF)')

-- database/mssql/tables.py: MssqlTables._index
CREATE INDEX [ix_tzDTUCapture_Source] ON [tzDTUCapture] ([Job], [Milestone], [Source]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- database/mssql/tables.py: MssqlTables.share
ALTER TABLE [tzDTUJournal] SET (LOCK_ESCALATION = DISABLE)

-- database/mssql/tables.py: MssqlTables.copy
SELECT * INTO [tDTUIn_Untyped_Run1] FROM [tDTUIn_Untyped]

-- database/mssql/tables.py: MssqlTables.replace_view
ALTER VIEW v AS SELECT 1 AS c

-- database/mssql/tables.py: MssqlScratch.from_query
SELECT DTURow, 'far' AS How  INTO #dtu_scratch FROM [tDTUItem] s WHERE Pay > 3
;SELECT @@ROWCOUNT

-- database/scratch.py: Scratch.insert_few
INSERT INTO [#dtu_scratch] ([DTUID], [DTURow], [DTUWave], [DTUValue0], [DTUDiffers0], [DTUValue1],
    [DTUDiffers1], [DTUValue2], [DTUDiffers2], [DTUValue3], [DTUDiffers3], [DTUOld0], [DTUNew],
    [DTUWrite]) SELECT [tDTUItem].[DTUID], [tDTUItem].[DTURow], 0, [tDTUItem].[Code], CASE WHEN
    (anon_2.[Code] IS NOT NULL AND CASE WHEN (((CAST([tDTUItem].[Code] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) = ((CAST(anon_2.[Code] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) OR ((CAST([tDTUItem].[Code] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL AND ((CAST(anon_2.[Code] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL) THEN 1 ELSE 0 END = 0) THEN 1 ELSE 0 END AS anon_1,
    coalesce([tDTUItem].[Name], anon_2.[Name]) AS coalesce_1, CASE WHEN (anon_2.[Code] IS NOT NULL
    AND [tDTUItem].[Name] IS NOT NULL AND CASE WHEN (((CAST([tDTUItem].[Name] AS nvarchar(max)) +
    N'|') COLLATE Latin1_General_100_BIN2) = ((CAST(anon_2.[Name] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) OR ((CAST([tDTUItem].[Name] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL AND ((CAST(anon_2.[Name] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL) THEN 1 ELSE 0 END = 0) THEN 1 WHEN ([tDTUItem].[Name] IS NULL
    AND anon_2.[Name] IS NOT NULL AND NOT (((CAST(anon_2.[Name] AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) IS NULL OR ((CAST(anon_2.[Name] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) =
    '')) THEN -1 ELSE 0 END AS anon_3, coalesce([tDTUItem].[Hired], anon_2.[Hired]) AS coalesce_2,
    CASE WHEN (anon_2.[Code] IS NOT NULL AND [tDTUItem].[Hired] IS NOT NULL AND CASE WHEN
    ([tDTUItem].[Hired] = anon_2.[Hired] OR [tDTUItem].[Hired] IS NULL AND anon_2.[Hired] IS NULL)
    THEN 1 ELSE 0 END = 0) THEN 1 WHEN ([tDTUItem].[Hired] IS NULL AND anon_2.[Hired] IS NOT NULL)
    THEN -1 ELSE 0 END AS anon_4, coalesce([tDTUItem].[Pay], anon_2.[Pay]) AS coalesce_3, CASE WHEN
    (anon_2.[Code] IS NOT NULL AND [tDTUItem].[Pay] IS NOT NULL AND CASE WHEN ([tDTUItem].[Pay] =
    anon_2.[Pay] OR [tDTUItem].[Pay] IS NULL AND anon_2.[Pay] IS NULL) THEN 1 ELSE 0 END = 0) THEN 1
    WHEN ([tDTUItem].[Pay] IS NULL AND anon_2.[Pay] IS NOT NULL) THEN -1 ELSE 0 END AS anon_5,
    anon_2.[Code] AS [Code_1], CASE WHEN (anon_2.[Code] IS NULL) THEN 1 ELSE 0 END AS anon_6, CASE
    WHEN (anon_2.[Code] IS NULL OR CASE WHEN (((CAST([tDTUItem].[Code] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) = ((CAST(anon_2.[Code] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) OR ((CAST([tDTUItem].[Code] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL AND ((CAST(anon_2.[Code] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL) THEN 1 ELSE 0 END = 0 OR [tDTUItem].[Name] IS NOT NULL AND
    CASE WHEN (((CAST([tDTUItem].[Name] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) =
    ((CAST(anon_2.[Name] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) OR
    ((CAST([tDTUItem].[Name] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS NULL AND
    ((CAST(anon_2.[Name] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS NULL) THEN 1
    ELSE 0 END = 0 OR [tDTUItem].[Hired] IS NOT NULL AND CASE WHEN ([tDTUItem].[Hired] =
    anon_2.[Hired] OR [tDTUItem].[Hired] IS NULL AND anon_2.[Hired] IS NULL) THEN 1 ELSE 0 END = 0
    OR [tDTUItem].[Pay] IS NOT NULL AND CASE WHEN ([tDTUItem].[Pay] = anon_2.[Pay] OR
    [tDTUItem].[Pay] IS NULL AND anon_2.[Pay] IS NULL) THEN 1 ELSE 0 END = 0) THEN 1 ELSE 0 END AS
    anon_7
FROM [tDTUItem] LEFT OUTER JOIN (SELECT [item].[Code] AS [Code], [item].[Name] AS [Name],
    [item].[Hired] AS [Hired], [item].[Pay] AS [Pay], [item].[Code] AS [DTUPart0]
FROM [item]) AS anon_2 ON anon_2.[DTUPart0] = [tDTUItem].[Code]
WHERE [tDTUItem].[DTUIsGarbage] = 0 AND (anon_2.[Code] IS NULL OR CASE WHEN
    (((CAST([tDTUItem].[Code] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) =
    ((CAST(anon_2.[Code] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) OR
    ((CAST([tDTUItem].[Code] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS NULL AND
    ((CAST(anon_2.[Code] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS NULL) THEN 1
    ELSE 0 END = 0 OR [tDTUItem].[Name] IS NOT NULL AND CASE WHEN (((CAST([tDTUItem].[Name] AS
    nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) = ((CAST(anon_2.[Name] AS nvarchar(max))
    + N'|') COLLATE Latin1_General_100_BIN2) OR ((CAST([tDTUItem].[Name] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) IS NULL AND ((CAST(anon_2.[Name] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) IS NULL) THEN 1 ELSE 0 END = 0 OR [tDTUItem].[Hired] IS NOT
    NULL AND CASE WHEN ([tDTUItem].[Hired] = anon_2.[Hired] OR [tDTUItem].[Hired] IS NULL AND
    anon_2.[Hired] IS NULL) THEN 1 ELSE 0 END = 0 OR [tDTUItem].[Pay] IS NOT NULL AND CASE WHEN
    ([tDTUItem].[Pay] = anon_2.[Pay] OR [tDTUItem].[Pay] IS NULL AND anon_2.[Pay] IS NULL) THEN 1
    ELSE 0 END = 0 OR [tDTUItem].[Name] IS NULL AND anon_2.[Name] IS NOT NULL AND NOT
    (((CAST(anon_2.[Name] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) IS NULL OR
    ((CAST(anon_2.[Name] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) = '') OR [tDTUItem].[Hired] IS
    NULL AND anon_2.[Hired] IS NOT NULL OR [tDTUItem].[Pay] IS NULL AND anon_2.[Pay] IS NOT NULL)
;SELECT @@ROWCOUNT

-- database/scratch.py: Scratch.create
CREATE TABLE [#dtu_scratch] ([DTUID] bigint, [DTURow] bigint, [DTUWave] integer, [DTUNew] smallint,
    [DTUWrite] smallint, [DTUDiffers0] smallint, [DTUDiffers1] smallint, [DTUDiffers2] smallint,
    [DTUDiffers3] smallint, [DTUOld0] nvarchar(10) COLLATE Latin1_General_CI_AS, [DTUValue0]
    nvarchar(10) COLLATE Latin1_General_CI_AS, [DTUValue1] nvarchar(40) COLLATE
    Latin1_General_CI_AS, [DTUValue2] date, [DTUValue3] decimal(12,2))

-- database/scratch.py: Scratch.fill
INSERT INTO [#dtu_scratch] ([K0], [N0], [N1], [N2]) SELECT [tzDTUHistory_person_1].[K0] AS [K0],
    [tzDTUHistory_person_1].[V0] AS [N0], [tzDTUHistory_person_1].[V1] AS [N1],
    [tzDTUHistory_person_1].[V2] AS [N2]
FROM [tzDTUHistory_person] AS [tzDTUHistory_person_1]
WHERE [tzDTUHistory_person_1].[DTUSet] = 1 AND [tzDTUHistory_person_1].[DTUSide] = 1
;SELECT @@ROWCOUNT

-- database/scratch.py: Scratch.has_text
INSERT INTO [#dtu_scratch] ([Text]) SELECT [tzDTULoaded].[LegacyKey]
FROM [tzDTULoaded] WITH (FORCESEEK)
WHERE [tzDTULoaded].[Job] = N'test' AND [tzDTULoaded].[Milestone] = N'default' AND
    [tzDTULoaded].[Target] = N'CUS' AND [tzDTULoaded].[Source] = N'CRM'
;SELECT @@ROWCOUNT

-- database/scratch.py: Scratch.drop_all
DROP TABLE IF EXISTS [#dtu_scratch]

-- database/sql/subquery.py: DerivedQuery.column_names
SELECT dtu.* FROM (SELECT * FROM legacy
) dtu WHERE 1 = 0

-- database/tables.py: Tables.create
CREATE TABLE [tDTUIn_AsSent] ([DTURow] bigint, [DTULast] bigint, [DTUBlock] nvarchar(max) COLLATE
    DATABASE_DEFAULT)

-- database/tables.py: Tables.index
CREATE INDEX [ix_dtu_scratch_4_DTUID] ON [#dtu_scratch] ([DTUID])

-- database/tables.py: Tables.add_column
ALTER TABLE [tzDTUStep] ADD [MadeFrom] nvarchar(max) COLLATE DATABASE_DEFAULT

-- database/tables.py: Tables.drop
DROP TABLE IF EXISTS [tzDTUHistory_team]

-- database/tables.py: Tables.reshape
ALTER TABLE [t] DROP COLUMN [c]

-- database/tables.py: Tables.empty
TRUNCATE TABLE [tDTUIn_AsSent]

-- database/tables.py: Tables.create_view
CREATE VIEW upper_names AS
SELECT ID, UPPER(Name) AS Name_New FROM customer

-- database/transfer.py: read_rows
SELECT anon_1.k, min(anon_1.v) AS min_1, count(*) AS count_1
FROM (SELECT ((CAST(((CAST([T_A].[name] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS
    nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) AS k, ((CAST([T_A].[name] AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) AS v
FROM [T_A]
WHERE ((CAST([T_A].[name] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) IS NOT NULL) AS anon_1 GROUP
    BY anon_1.k

