-- journal/captures.py: Captures.hashes
SELECT [tzDTUCaptureHashes].[Hashes]
FROM [tzDTUCaptureHashes]
WHERE [tzDTUCaptureHashes].[CaptureID] = 1

-- journal/findings.py: count_rejected
SELECT count(DISTINCT [tzDTUProblem].[WorkRow]) AS count_1
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[WorkTable] = N'tDTUIn_Rejects' AND
    [tzDTUProblem].[Severity] = N'error'

-- journal/findings.py: Findings.insert
INSERT INTO [tzDTUProblem] ([RunID], [StepID], [Batch], [Severity], [WorkTable], [WorkRow],
    [DTURow], [Record], [Field], [Reason]) SELECT 1 AS anon_1, N'transaction_all' AS anon_2, 1 AS
    anon_3, N'error' AS anon_4, N'tDTUItem' AS anon_5, [tDTUItem].[DTUID], [tDTUItem].[DTURow],
    substring(((CAST(N'Code ' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) +
    coalesce(((CAST([tDTUItem].[Code] AS nvarchar(max))) COLLATE DATABASE_DEFAULT), ''), 1, 1000) AS
    substring_1, N'Code' AS anon_6, N'is part of the key but empty' AS anon_7
FROM [tDTUItem]
WHERE [tDTUItem].[DTUIsGarbage] = 0 AND ([tDTUItem].[Code] IS NULL OR [tDTUItem].[Code] = '')
;SELECT @@ROWCOUNT

-- journal/findings.py: Findings.spool
SELECT [tzDTUProblem].[RunID], [tzDTUProblem].[StepID], [tzDTUProblem].[Batch],
    [tzDTUProblem].[Severity], [tzDTUProblem].[WorkTable], [tzDTUProblem].[WorkRow],
    [tzDTUProblem].[DTURow], [tzDTUProblem].[Path], [tzDTUProblem].[Field], [tzDTUProblem].[Value],
    [tzDTUProblem].[Reason], [tzDTUProblem].[Message], [tzDTUProblem].[Unresolved],
    [tzDTUProblem].[Record]
FROM [tzDTUProblem]
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'transaction_all' AND
    [tzDTUProblem].[Batch] = 1

-- journal/findings.py: Findings.read
SELECT [tzDTUProblem].[RunID], [tzDTUProblem].[StepID], [tzDTUProblem].[Batch],
    [tzDTUProblem].[Severity], [tzDTUProblem].[WorkTable], [tzDTUProblem].[WorkRow],
    [tzDTUProblem].[DTURow], [tzDTUProblem].[Path], [tzDTUProblem].[Field], [tzDTUProblem].[Value],
    [tzDTUProblem].[Reason], [tzDTUProblem].[Message], [tzDTUProblem].[Unresolved],
    [tzDTUProblem].[Record]
FROM [tzDTUProblem]
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'transaction_t' AND
    [tzDTUProblem].[Batch] = 15 AND NOT ([tzDTUProblem].[Reason] = N'depends on a rejected row' AND
    ([tzDTUProblem].[Message] LIKE '%' + N'(unique index ' + '%'))

-- journal/history.py: prune_changes
DELETE FROM [tzDTUHistory_person] WHERE [tzDTUHistory_person].[DTUSet] = 1

-- journal/loads.py: LoadLog.add
INSERT INTO [tzDTUMerge] ([Job], [Milestone], [Target], [Merged], [Survivor]) SELECT N'test' AS
    anon_1, N'default' AS anon_2, N'CUS' AS anon_3, ((CAST(N'ERP' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) + ((CAST(N' ' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) +
    coalesce(rtrim(((CAST([CUS_ERP].[id] AS nvarchar(max))) COLLATE DATABASE_DEFAULT)), '') AS
    anon_4, [CUS_ERP].[ZMERGED]
FROM [CUS_ERP]
WHERE [CUS_ERP].[ZMERGED] IS NOT NULL
;SELECT @@ROWCOUNT

-- journal/loads.py: LoadLog.confirm
INSERT INTO [#dtu_scratch] ([RowKey], [Checksum], [Source], [LegacyKey], [Links], [Operation],
    [Lender]) SELECT [tzDTUExportRow].[RowKey], [tzDTUExportRow].[Checksum],
    [tzDTUExportRow].[Source], [tzDTUExportRow].[LegacyKey], [tzDTUExportRow].[Links],
    [tzDTUExportRow].[Operation], [tzDTUExportRow].[Lender]
FROM [tzDTUExportRow]
WHERE [tzDTUExportRow].[RunID] = 1 AND [tzDTUExportRow].[Target] = N'CUS' AND
    [tzDTUExportRow].[Place] = 1
;SELECT @@ROWCOUNT

-- journal/loads.py: LoadLog.confirm
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Lender] IS NOT NULL

-- journal/loads.py: LoadLog._hand_over_numbers
INSERT INTO [#dtu_scratch] ([Source], [LegacyKey], [Heir], [Lender]) SELECT [#dtu_scratch].[Source],
    [#dtu_scratch].[LegacyKey], coalesce([#dtu_scratch].[Source], '') + ((CAST(N' ' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) + coalesce([#dtu_scratch].[LegacyKey], '') AS anon_1,
    [#dtu_scratch].[Lender]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Lender] IS NOT NULL
;SELECT @@ROWCOUNT

-- journal/loads.py: LoadLog._hand_over_numbers
CREATE TABLE [#dtu_scratch] ([Text] nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal/loads.py: LoadLog._hand_over_numbers
UPDATE [tzDTUNumber] SET [Source]=NULL, [LegacyKey]=NULL, [FormerRow]=NULL FROM [tzDTUNumber],
    [#dtu_scratch] WHERE ((CAST(coalesce([tzDTUNumber].[Source], '') + ((CAST(N' ' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) + coalesce([tzDTUNumber].[LegacyKey], '') AS
    nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) = ((CAST([#dtu_scratch].[Heir] AS
    nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) AND [tzDTUNumber].[Job] = N'test' AND
    [tzDTUNumber].[Milestone] = N'default' AND [tzDTUNumber].[Target] = N'CUS'
;SELECT @@ROWCOUNT

-- journal/loads.py: LoadLog.reset
SELECT TOP 1 1
FROM (SELECT [tzDTUNumber].[Assigned] AS [Assigned]
FROM [tzDTUNumber] WITH (FORCESEEK)
WHERE [tzDTUNumber].[Job] = N'test' AND [tzDTUNumber].[Milestone] = N'default' AND
    [tzDTUNumber].[Target] = N'CUS' AND [tzDTUNumber].[Assigned] IS NOT NULL) AS anon_1

-- journal/previews.py: findings_of
SELECT [tzDTUFile].[RunID], [tzDTUFile].[StepID], [tzDTUFile].[Source], [tzDTUFile].[FirstRow],
    [tzDTUFile].[Path], [tzDTUFile].[Bytes], [tzDTUFile].[Modified], [tzDTUFile].[Checksum],
    [tzDTUFile].[RowsRead], [tzDTUFile].[MissingFields], [tzDTUFile].[ArchivedAs],
    [tzDTUFile].[Spelling]
FROM [tzDTUFile] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUFile].[RunID] = 1

-- journal/reject_counts.py: rejected_rows
SELECT TOP 1 [tzDTUProblem].[RunID]
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[Severity] = N'error'

-- journal/reject_counts.py: rejected_rows.distinct
SELECT count(DISTINCT [tzDTUProblem].[DTURow]) AS count_1
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[Severity] = N'error' AND
    [tzDTUProblem].[DTURow] BETWEEN 0 AND 99999999999999

-- journal/replacements.py: undo_replacements
DELETE FROM [tzDTUReplaced_tEmployee_c01f054fcf] WHERE [tzDTUReplaced_tEmployee_c01f054fcf].[SetBy]
    = 2
;SELECT @@ROWCOUNT

-- journal/replacements.py: undo_replacements
UPDATE [tzDTUReplaced_tEmployee_c01f054fcf] SET [EndedBy]=NULL WHERE
    [tzDTUReplaced_tEmployee_c01f054fcf].[EndedBy] = 2
;SELECT @@ROWCOUNT

-- journal/replacements.py: prune_replacements
DELETE FROM [tzDTUReplaced_emp_7482aa39a7] WHERE [tzDTUReplaced_emp_7482aa39a7].[EndedBy] = 1
;SELECT @@ROWCOUNT

-- journal/results.py: result_rows
SELECT [tzDTUResultRow].[Cells]
FROM [tzDTUResultRow]
WHERE [tzDTUResultRow].[RunID] = 1 AND [tzDTUResultRow].[StepID] = N'T_A_xref_N' AND
    [tzDTUResultRow].[Name] = N'Names' ORDER BY [tzDTUResultRow].[Place]

-- journal/runs.py: Runs.last_done
SELECT [tzDTUStep].[StepID] AS [StepID], [tzDTULog].[RunID] AS [RunID], [tzDTULog].[Milestone] AS
    [Milestone], [tzDTUStep].[Started] AS [Started], [tzDTUStep].[State] AS [State]
FROM [tzDTUStep], [tzDTULog]
WHERE [tzDTULog].[RunID] > 0 AND [tzDTUStep].[RunID] > 0 AND [tzDTULog].[RunID] =
    [tzDTUStep].[RunID] AND [tzDTULog].[Job] = N'test' AND [tzDTUStep].[Fingerprint] IS NOT NULL

-- journal/store.py: Journal.version
SELECT [tzDTUJournal].[FormatVersion]
FROM [tzDTUJournal]

-- journal/store.py: Journal.select
SELECT [tzDTUJournal].[FormatVersion] AS [FormatVersion], [tzDTUJournal].[LastRunID] AS [LastRunID]
FROM [tzDTUJournal]

-- journal/store.py: Journal.insert
INSERT INTO [tzDTUJournal] ([FormatVersion], [LastRunID]) VALUES (2, 0)

-- journal/store.py: Journal.delete
DELETE FROM [tzDTUWorkTable] WHERE [tzDTUWorkTable].[Name] = N'storage in'

