-- undo/forget.py: Forget._erase_rows
SELECT [tzDTUHistory_emp].[DTURow]
FROM [tzDTUHistory_emp]
WHERE [tzDTUHistory_emp].[DTUSet] = 1 AND [tzDTUHistory_emp].[DTUSide] = 1 AND
    ((CAST([tzDTUHistory_emp].[K0] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) = ((CAST(N'...' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT)

-- undo/forget.py: Forget._erase_rows
DELETE FROM [tzDTUHistory_emp] WHERE [tzDTUHistory_emp].[DTUSet] = 1 AND
    ((CAST([tzDTUHistory_emp].[K0] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) = ((CAST(N'...' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT)
;SELECT @@ROWCOUNT

-- undo/forget.py: Forget._erase_replacements
DELETE FROM [tzDTUReplaced_emp_4d3cdbce3d] WHERE (((CAST([tzDTUReplaced_emp_4d3cdbce3d].[K0] AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) = ((CAST(N'...' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) OR ((CAST([tzDTUReplaced_emp_4d3cdbce3d].[K0] AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) = ((CAST(N'...' AS nvarchar(max))) COLLATE DATABASE_DEFAULT)) AND 1 = 1
;SELECT @@ROWCOUNT

-- undo/forget_files.py: FileErasure._of_preview
SELECT [tzDTUPreview].[Error]
FROM [tzDTUPreview]
WHERE [tzDTUPreview].[RunID] = 1

-- undo/forget_input.py: InputErasure._in_source
SELECT [tDTUIn_Typed].[DTURow]
FROM [#dtu_scratch] AS [tDTUIn_Typed]
WHERE (([tDTUIn_Typed].[DTU_Code]) COLLATE Latin1_General_CI_AS) = ((CAST(N'E' AS nvarchar(max)))
    COLLATE DATABASE_DEFAULT) OR (([tDTUIn_Typed].[DTU_Code]) COLLATE Latin1_General_CI_AS) =
    ((CAST(N'D' AS nvarchar(max))) COLLATE DATABASE_DEFAULT)

-- undo/forget_input.py: InputErasure._in_work_tables
SELECT [tDTUEmp_Run2].[DTURow]
FROM [tDTUEmp_Run2]
WHERE [tDTUEmp_Run2].[Code] = ((CAST(N'E' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) OR
    [tDTUEmp_Run2].[Code] = ((CAST(N'D' AS nvarchar(max))) COLLATE DATABASE_DEFAULT)

-- undo/forget_input.py: InputErasure._delete
DELETE FROM [tDTUEmp_Run2] WHERE [tDTUEmp_Run2].[Code] = ((CAST(N'E' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) OR [tDTUEmp_Run2].[Code] = ((CAST(N'D' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT)
;SELECT @@ROWCOUNT

-- undo/record.py: read_texts
SELECT ((CAST(anon_1.[id] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS k0
FROM (SELECT [emp].[id] AS [id], [emp].[code] AS [code], [emp].[name] AS [name], [emp].[code] AS
    [DTUPart0]
FROM [emp]) AS anon_1
WHERE anon_1.[code] = ((CAST(N'A' AS nvarchar(max))) COLLATE DATABASE_DEFAULT)

-- undo/record.py: Record._lives
SELECT count(*) AS count_1
FROM [emp]
WHERE ((CAST([emp].[id] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) = ((CAST(N'...' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT)

-- undo/record.py: Record._follow
SELECT CASE WHEN ([tzDTUHistory_emp_1].[V1] = ((CAST(N'A' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT)) THEN 1 ELSE 0 END AS k0, CASE WHEN ([tzDTUHistory_emp_1].[V1] = ((CAST(N'A'
    AS nvarchar(max))) COLLATE DATABASE_DEFAULT)) THEN 1 ELSE 0 END AS k1
FROM [tzDTUHistory_emp] AS [tzDTUHistory_emp_1]
WHERE [tzDTUHistory_emp_1].[DTUSet] = 1 AND [tzDTUHistory_emp_1].[DTUSide] = 1 AND
    ((CAST([tzDTUHistory_emp_1].[K0] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) = ((CAST(N'...' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT)

-- undo/reversal.py: Reversal._named
SELECT count(*) AS count_1
FROM [#dtu_scratch] JOIN [person] ON [person].[ID] = [#dtu_scratch].[K0]
WHERE CASE WHEN (((CAST([person].[Code] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) =
    ((CAST([#dtu_scratch].[N1] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) OR
    ((CAST([person].[Code] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS NULL AND
    ((CAST([#dtu_scratch].[N1] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS NULL)
    THEN 1 ELSE 0 END = 0 OR 1 = 1 AND CASE WHEN ([person].[GradeID] = [#dtu_scratch].[N2] OR
    [person].[GradeID] IS NULL AND [#dtu_scratch].[N2] IS NULL) THEN 1 ELSE 0 END = 0

-- undo/reversal.py: Reversal._named
SELECT TOP 20 ((CAST([#dtu_scratch].[N2] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS anon_1,
    ((CAST([#dtu_scratch].[N1] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS anon_2, CASE WHEN (1
    = 1) THEN 1 ELSE 0 END AS anon_3
FROM [#dtu_scratch] JOIN [grade] ON [grade].[ID] = [#dtu_scratch].[K0] AND [grade].[Lang] =
    [#dtu_scratch].[K1] JOIN (SELECT DISTINCT person_1.[GradeID] AS [R0]
FROM [person] AS person_1) AS anon_4 ON [grade].[ID] = anon_4.[R0] AND NOT (EXISTS (SELECT *
FROM [grade] AS grade_1
WHERE grade_1.[ID] = [grade].[ID] AND NOT (EXISTS (SELECT *
FROM [#dtu_scratch]
WHERE grade_1.[ID] = [#dtu_scratch].[K0] AND grade_1.[Lang] = [#dtu_scratch].[K1]))))
WHERE 1 = 1 ORDER BY [#dtu_scratch].[K0], [#dtu_scratch].[K1]

-- undo/reversal.py: Reversal.conflicts
SELECT count(*) AS count_1
FROM [#dtu_scratch] JOIN [tSlot] ON [tSlot].[SlotID] = [#dtu_scratch].[K0]

-- undo/reversal.py: Reversal._restore
DELETE FROM [person] WHERE EXISTS (SELECT *
FROM [#dtu_scratch]
WHERE [person].[ID] = [#dtu_scratch].[K0])
;SELECT @@ROWCOUNT

-- undo/reversal.py: Reversal._restore
SELECT DISTINCT [#dtu_scratch].[Turn]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Turn] IS NOT NULL ORDER BY [#dtu_scratch].[Turn] DESC

-- undo/reversal.py: Reversal._restore
UPDATE [item] SET [v]=CASE WHEN (CASE WHEN (((CAST([#dtu_scratch].[N2] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) = ((CAST([#dtu_scratch].[O2] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) OR ((CAST([#dtu_scratch].[N2] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL AND ((CAST([#dtu_scratch].[O2] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) IS NULL) THEN 1 ELSE 0 END = 0) THEN [#dtu_scratch].[O2] ELSE
    [item].[v] END FROM [item], [#dtu_scratch] WHERE [item].[id] = [#dtu_scratch].[K0]
;SELECT @@ROWCOUNT

-- undo/reversal.py: Reversal._insert
INSERT INTO [tSlot] ([SlotID], [PID], [PosID], [IsPrimaryEmp], [IsPrimaryPos]) SELECT
    [#dtu_scratch].[N0], [#dtu_scratch].[N1], [#dtu_scratch].[N2], [#dtu_scratch].[N3],
    [#dtu_scratch].[N4]
FROM [#dtu_scratch]
;SELECT @@ROWCOUNT

-- undo/undo.py: Undo._rows
SELECT count(*) AS count_1
FROM (SELECT DISTINCT [tzDTUHistory_item_1].[K0] AS k0, 1 AS k1
FROM [tzDTUHistory_item] AS [tzDTUHistory_item_1] WITH (NOLOCK)
WHERE [tzDTUHistory_item_1].[DTUSet] IN (1)) AS anon_1 LEFT OUTER JOIN (SELECT DISTINCT
    [tzDTUHistory_item_1].[K0] AS k0, 1 AS k1
FROM [tzDTUHistory_item] AS [tzDTUHistory_item_1] WITH (NOLOCK)
WHERE [tzDTUHistory_item_1].[DTUSet] IN (1)) AS anon_2 ON (EXISTS (SELECT anon_1.k0 INTERSECT SELECT
    anon_2.k0))
WHERE anon_2.k1 IS NULL

