-- staging/as_sent.py: sent_rows
SELECT anon_1.k0, anon_1.k1, anon_1.k2, anon_1.k3
FROM (SELECT [tDTUIn_Rejects].[DTURow] AS k0, ((CAST([tDTUIn_Rejects].[Code] AS nvarchar(max)))
    COLLATE DATABASE_DEFAULT) AS k1, ((CAST([tDTUIn_Rejects].[Name] AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) AS k2, ((CAST(CONVERT(nvarchar(40), [tDTUIn_Rejects].[Hired], 23) AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) AS k3
FROM [tDTUIn_Rejects]
WHERE [tDTUIn_Rejects].[DTURow] IN (SELECT [tzDTUProblem].[DTURow]
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'import_In' AND
    [tzDTUProblem].[Batch] = 0 AND [tzDTUProblem].[Severity] = N'error') UNION ALL SELECT
    [tDTUItem].[DTURow] AS k0, ((CAST([tDTUItem].[Code] AS nvarchar(max))) COLLATE DATABASE_DEFAULT)
    AS k1, ((CAST([tDTUItem].[Name] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS k2,
    ((CAST(CONVERT(nvarchar(40), [tDTUItem].[Hired], 23) AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) AS k3
FROM [tDTUItem]
WHERE [tDTUItem].[DTURow] IN (SELECT [tzDTUProblem].[DTURow]
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'import_In' AND
    [tzDTUProblem].[Batch] = 0 AND [tzDTUProblem].[Severity] = N'error')) AS anon_1 ORDER BY
    anon_1.k0

-- staging/as_sent.py: sent_rows
SELECT [tDTUIn_AsSent].[DTURow], [tDTUIn_AsSent].[DTULast]
FROM [tDTUIn_AsSent]

-- staging/as_sent.py: _from_blocks
SELECT [tDTUIn_AsSent].[DTUBlock]
FROM [tDTUIn_AsSent]
WHERE [tDTUIn_AsSent].[DTURow] = 3

-- staging/checks.py: scan
SELECT max(CASE WHEN ([tDTUItem].[Code] IS NULL OR [tDTUItem].[Code] = '') THEN 1 ELSE 0 END) AS
    max_1, max(CASE WHEN (len(((CAST([tDTUItem].[Code] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2)) - 1 > 10) THEN 1 ELSE 0 END) AS max_2, max(CASE WHEN
    (len(((CAST([tDTUItem].[Name] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2)) - 1 >
    40) THEN 1 ELSE 0 END) AS max_3
FROM [tDTUItem]
WHERE [tDTUItem].[DTUIsGarbage] = 0

-- staging/computed.py: Computation.insert.write
INSERT INTO [tDTUEmp] ([DTURow], [code], [age], [boss_code], [dept_code]) SELECT
    [tDTUIn_Typed].[DTURow], [tDTUIn_Typed].[code], [tDTUIn_Typed].[age], [tDTUIn_Typed].[boss],
    [tDTUIn_Typed].[dept]
FROM [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTUIsGarbage] = 0
;SELECT @@ROWCOUNT

-- staging/computed.py: Computation._search
INSERT INTO [#dtu_scratch] ([Member], [Family]) SELECT [tDTUIn_Typed].[DTURow],
    min([tDTUIn_Typed].[DTURow]) OVER (PARTITION BY ((CAST([tDTUIn_Typed].[A] AS nvarchar(max)) +
    N'|') COLLATE Latin1_General_100_BIN2)) AS anon_1
FROM [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTUIsGarbage] = 0
;SELECT @@ROWCOUNT

-- staging/computed.py: Computation._search
INSERT INTO [#dtu_scratch] ([DTURefused], [DTUWhy]) SELECT [#dtu_scratch].[Member],
    [#dtu_scratch].[Why]
FROM [#dtu_scratch], [#dtu_scratch]
WHERE [#dtu_scratch].[Family] = [#dtu_scratch].[Family]
;SELECT @@ROWCOUNT

-- staging/computed.py: Computation._errors
INSERT INTO [#dtu_scratch] ([Code], [A], [B], [DTURow], [DTUIsGarbage], [DTUGarbageText],
    [DTUNotedText], [DTURejectedBy]) SELECT [tDTUIn_Typed].[Code], [tDTUIn_Typed].[A],
    [tDTUIn_Typed].[B], [tDTUIn_Typed].[DTURow], [tDTUIn_Typed].[DTUIsGarbage],
    [tDTUIn_Typed].[DTUGarbageText], [tDTUIn_Typed].[DTUNotedText], [tDTUIn_Typed].[DTURejectedBy]
FROM [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTURow] IN (SELECT [#dtu_scratch].[Family]
FROM [#dtu_scratch])
;SELECT @@ROWCOUNT

-- staging/computed.py: Computation.check
SELECT nullif(((CAST((upper(Nome)) AS nvarchar(max))) COLLATE DATABASE_DEFAULT), '') AS nullif_1
FROM (SELECT ((CAST(NULL AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS [Code], ((CAST(NULL AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) AS [A], ((CAST(NULL AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) AS [B], 0 AS [DTURow]) AS [tDTUIn_Typed]
WHERE 1 = 0

-- staging/counts.py: totals_of
SELECT count(*) AS count_1, sum(CASE WHEN ([tDTUEmp].[DTUIsGarbage] != 0) THEN 1 ELSE 0 END) AS
    sum_1
FROM [tDTUEmp]

-- staging/counts.py: _sources
SELECT [tDTUItem].[DTURow] - [tDTUItem].[DTURow] % 1 AS anon_1, count(DISTINCT [tDTUItem].[DTURow])
    AS count_1
FROM [tDTUItem] GROUP BY [tDTUItem].[DTURow] - [tDTUItem].[DTURow] % 1

-- staging/counts.py: _rejected_before
SELECT count(*) AS count_1
FROM [tDTUIn_Rejects]
WHERE [tDTUIn_Rejects].[DTUIsGarbage] != 0

-- staging/counts.py: _rejected_before
SELECT count(DISTINCT [tDTUIn_Rejects].[DTURow]) AS count_1
FROM [tDTUIn_Rejects] JOIN [tDTUItem] ON [tDTUItem].[DTURow] = [tDTUIn_Rejects].[DTURow]
WHERE [tDTUIn_Rejects].[DTUIsGarbage] != 0

-- staging/duplicates.py: has_repeats
SELECT count(*) AS count_1
FROM (SELECT anon_2.k0 AS k0
FROM (SELECT [tDTUItem].[Code] AS k0
FROM [tDTUItem]) AS anon_2 GROUP BY anon_2.k0
HAVING count(*) > 1) AS anon_1

-- staging/fill.py: Fill._loaded_rows
SELECT count(*) AS count_1
FROM [tDTUPerson]

-- staging/fill.py: Fill._by_sql
SELECT count(*) AS count_1
FROM [tDTUItem]

-- staging/input_rows.py: InputRows._typed_rows
INSERT INTO [#dtu_scratch] ([DTURow], [DTUIsGarbage], [code], [name], [age], [team]) SELECT
    [tDTUPerson].[DTURow] AS k0, 0 AS k1, [tDTUPerson].[code] AS k2, [tDTUPerson].[name] AS k3,
    [tDTUPerson].[more_age] AS k4, [tDTUPerson].[team_id_code] AS k5
FROM [tDTUPerson]
WHERE [tDTUPerson].[DTUIsGarbage] != 0
;SELECT @@ROWCOUNT

-- staging/input_rows.py: InputRows._copy
INSERT INTO [#dtu_scratch] ([DTUIsGarbage], [PID_GlobalEmpCode]) SELECT [tDTUSlot].[DTUIsGarbage],
    [tDTUSlot].[PID_GlobalEmpCode]
FROM [tDTUSlot]
WHERE [tDTUSlot].[DTUIsGarbage] != 0
;SELECT @@ROWCOUNT

-- staging/input_rows.py: InputRows.unreadable
SELECT TOP 1 1
FROM (SELECT [#dtu_scratch].[DTURow] AS [DTURow]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTURow] IN (SELECT anon_2.[DTURow]
FROM (SELECT [tDTUPeople_Rejects].[DTURow] AS [DTURow]
FROM [tDTUPeople_Rejects]
WHERE [tDTUPeople_Rejects].[DTUIsGarbage] != 0 UNION SELECT [tDTUPerson].[DTURow] AS [DTURow]
FROM [tDTUPerson]
WHERE [tDTUPerson].[DTUIsGarbage] != 0) AS anon_2) AND ([#dtu_scratch].[DTUIsGarbage] != 0 AND
    ([#dtu_scratch].[code] IS NULL AND [#dtu_scratch].[name] IS NULL AND [#dtu_scratch].[age] IS
    NULL AND [#dtu_scratch].[team] IS NULL OR [#dtu_scratch].[DTURow] IN (SELECT
    [tzDTUProblem].[WorkRow]
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[WorkTable] = N'tDTUPeople_Rejects' AND
    [tzDTUProblem].[Batch] = 0 AND [tzDTUProblem].[Field] IN (N'code') AND [tzDTUProblem].[Value] IS
    NOT NULL)) OR 1 = 0 OR [#dtu_scratch].[code] IS NULL OR [#dtu_scratch].[code] IS NULL)) AS
    anon_1

-- staging/input_rows.py: InputRows.first_location
SELECT CASE WHEN (anon_2.first IS NULL) THEN ((CAST(N'another row' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) ELSE ((CAST(N'line ' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) +
    coalesce(((CAST(anon_2.first % 10000000000 AS nvarchar(max))) COLLATE DATABASE_DEFAULT), '') END
    AS anon_1
FROM (SELECT min(anon_3.[DTURow]) AS first
FROM (SELECT anon_4.[DTURow] AS [DTURow]
FROM (SELECT [tDTUIn_Typed].[DTURow] AS [DTURow]
FROM [#dtu_scratch] AS [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTURow] IN (SELECT anon_5.[DTURow]
FROM (SELECT [tDTUIn_Typed].[DTURow] AS [DTURow]
FROM [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTUIsGarbage] != 0 UNION SELECT [tDTUPerson].[DTURow] AS [DTURow]
FROM [tDTUPerson]
WHERE [tDTUPerson].[DTUIsGarbage] != 0) AS anon_5) AND ([tDTUIn_Typed].[DTUIsGarbage] != 0 AND
    ([tDTUIn_Typed].[Code] IS NULL AND [tDTUIn_Typed].[A] IS NULL AND [tDTUIn_Typed].[B] IS NULL OR
    [tDTUIn_Typed].[DTURow] IN (SELECT [tzDTUProblem].[WorkRow]
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 2 AND [tzDTUProblem].[WorkTable] = N'tDTUIn_Typed' AND
    [tzDTUProblem].[Batch] = 0 AND [tzDTUProblem].[Field] IN (N'Code') AND [tzDTUProblem].[Value] IS
    NOT NULL)) OR [tDTUIn_Typed].[DTUFailed] = 1 OR [tDTUIn_Typed].[DTU_Code] IS NULL OR
    [tDTUIn_Typed].[DTU_Code] IS NULL)) AS anon_4) AS anon_3) AS anon_2

-- staging/loader.py: SourceLoader.read_query
SELECT dtu.*, dense_rank() OVER (ORDER BY dtu.[changed]) AS dtu_more_0, CONVERT(nvarchar(4000),
    dtu.[changed], 126) AS dtu_more_1 FROM (SELECT * FROM legacy
) dtu ORDER BY dtu.[changed]

-- staging/rejects.py: RowFlags.mark
UPDATE [tDTUItem] SET [DTUIsGarbage]=1, [DTUGarbageText]=anon_1.text, [DTUNotedText]=anon_1.text,
    [DTURejectedBy]=N'transaction_all' FROM [tDTUItem], (SELECT [tzDTUProblem].[WorkRow] AS id,
    min(CASE WHEN ([tzDTUProblem].[Field] IS NULL) THEN coalesce([tzDTUProblem].[Message],
    [tzDTUProblem].[Reason]) ELSE coalesce([tzDTUProblem].[Field], '') + ((CAST(N': ' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) + coalesce(coalesce([tzDTUProblem].[Message],
    [tzDTUProblem].[Reason]), '') END) AS text
FROM [tzDTUProblem]
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'transaction_all' AND
    [tzDTUProblem].[Batch] = 1 GROUP BY [tzDTUProblem].[WorkRow]) AS anon_1 WHERE [tDTUItem].[DTUID]
    = anon_1.id
;SELECT @@ROWCOUNT

-- staging/rejects.py: RowFlags.lift
UPDATE [tDTUPeople_Typed] SET [DTUIsGarbage]=0, [DTUGarbageText]=NULL, [DTUNotedText]=NULL,
    [DTURejectedBy]=NULL WHERE [tDTUPeople_Typed].[DTURejectedBy] = N'...'
;SELECT @@ROWCOUNT

-- staging/rejects.py: keep_rows
SELECT DISTINCT [tzDTUProblem].[DTURow] - [tzDTUProblem].[DTURow] % 1 AS anon_1
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'import_In' AND
    [tzDTUProblem].[Batch] = 0 AND [tzDTUProblem].[Severity] = N'error'

-- staging/rejects.py: _untyped_rows
SELECT [tDTUIn_Untyped].[DTURow], [tDTUIn_Untyped].[Code], [tDTUIn_Untyped].[Pay]
FROM [tDTUIn_Untyped]
WHERE [tDTUIn_Untyped].[DTURow] IN (SELECT [tzDTUProblem].[DTURow]
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'import_In' AND
    [tzDTUProblem].[Batch] = 0 AND [tzDTUProblem].[Severity] = N'error')

-- staging/screening.py: _blank_what_files_lack
UPDATE [tDTUPerson] SET [Land]=NULL FROM [tDTUPerson], (SELECT [tDTUPerson].[DTUID] AS id, CASE WHEN
    (anon_2.[DTUKey0] IS NOT NULL) THEN 1 ELSE 0 END AS known
FROM [tDTUPerson] LEFT OUTER JOIN (SELECT anon_3.[DTUPart0] AS [DTUKey0]
FROM (SELECT [person].[ID] AS [ID], [person].[Code] AS [Code], [person].[Name] AS [Name],
    [person].[Pay] AS [Pay], [person].[Sex] AS [Sex], [person].[Land] AS [Land], [person].[Gone] AS
    [Gone], [person].[TeamID] AS [TeamID], [person].[Code] AS [DTUPart0]
FROM [person]) AS anon_3) AS anon_2 ON anon_2.[DTUKey0] = [tDTUPerson].[Code]
WHERE [tDTUPerson].[DTUIsGarbage] = 0) AS anon_1 WHERE anon_1.id = [tDTUPerson].[DTUID] AND
    anon_1.known = 1 AND [tDTUPerson].[DTURow] BETWEEN 0 AND 9999999999
;SELECT @@ROWCOUNT

-- staging/supplied.py: read_supplied
SELECT [x].[Legacy] AS [Legacy], [x].[Target] AS [Target]
FROM [x]

-- staging/user_sql.py: store_lookup
UPDATE [tDTUItem] SET [KindID]=CASE WHEN (anon_1.matches = 1) THEN anon_1.found END FROM [tDTUItem],
    (SELECT [tDTUItem].[DTUID] AS id, anon_2.[DTUTarget] AS found, count(*) OVER (PARTITION BY
    [tDTUItem].[DTUID]) AS matches
FROM [tDTUItem] LEFT OUTER JOIN (SELECT anon_3.[DTUPart0] AS [DTUKey0], anon_3.[ID] AS [DTUTarget]
FROM (SELECT [kind].[ID] AS [ID], [kind].[Code] AS [Code], [kind].[Code] AS [DTUPart0]
FROM [kind]) AS anon_3) AS anon_2 ON anon_2.[DTUKey0] = [tDTUItem].[KindID_Code]) AS anon_1 WHERE
    [tDTUItem].[DTUID] = anon_1.id
;SELECT @@ROWCOUNT

-- staging/user_sql.py: _follow_typed
SELECT count(*) AS count_1
FROM [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTURow] IS NULL

-- staging/user_sql.py: _follow_typed
SELECT count(*) AS count_1
FROM [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTUIsGarbage] != 0

-- staging/user_sql.py: only_good_rows
INSERT INTO [#dtu_scratch] ([Code], [Pay], [DTURow], [DTUIsGarbage], [DTUGarbageText],
    [DTUNotedText], [DTURejectedBy]) SELECT [tDTUIn_Typed].[Code], [tDTUIn_Typed].[Pay],
    [tDTUIn_Typed].[DTURow], [tDTUIn_Typed].[DTUIsGarbage], [tDTUIn_Typed].[DTUGarbageText],
    [tDTUIn_Typed].[DTUNotedText], [tDTUIn_Typed].[DTURejectedBy]
FROM [tDTUIn_Typed]
WHERE [tDTUIn_Typed].[DTUIsGarbage] != 0
;SELECT @@ROWCOUNT

-- staging/user_sql.py: only_good_rows
DELETE FROM [tDTUIn_Typed] WHERE [tDTUIn_Typed].[DTUIsGarbage] != 0
;SELECT @@ROWCOUNT

-- staging/user_sql.py: only_good_rows
INSERT INTO [tDTUIn_Typed] ([Code], [Pay], [DTURow], [DTUIsGarbage], [DTUGarbageText],
    [DTUNotedText], [DTURejectedBy]) SELECT [#dtu_scratch].[Code], [#dtu_scratch].[Pay],
    [#dtu_scratch].[DTURow], [#dtu_scratch].[DTUIsGarbage], [#dtu_scratch].[DTUGarbageText],
    [#dtu_scratch].[DTUNotedText], [#dtu_scratch].[DTURejectedBy]
FROM [#dtu_scratch]
;SELECT @@ROWCOUNT

-- staging/validation.py: Validation._selected
SELECT count(*) AS count_1
FROM [dtu_scratch_1]
WHERE [dtu_scratch_1].[DTURow] IS NULL

