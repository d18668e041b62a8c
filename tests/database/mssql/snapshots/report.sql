-- report/changes.py: FieldChanges.count
SELECT sum(anon_1.c0) AS sum_1, sum(anon_1.c1) AS sum_2
FROM (SELECT CASE WHEN ([tzDTUHistory_person_2].[V1] IS NOT NULL) THEN 1 ELSE 0 END AS c0, CASE WHEN
    ([tzDTUHistory_person_2].[V2] IS NOT NULL) THEN 1 ELSE 0 END AS c1
FROM [tzDTUHistory_person] AS [tzDTUHistory_person_2] WITH (NOLOCK)
WHERE [tzDTUHistory_person_2].[DTUSet] = 1 AND [tzDTUHistory_person_2].[DTUSide] = 1) AS anon_1

-- report/changes.py: FieldChanges.by_row
SELECT [tzDTUHistory_item_2].[DTURow] AS c0, CASE WHEN (1 = 0) THEN 1 ELSE 0 END AS c1,
    ((CAST([tzDTUHistory_item_2].[K0] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS c2,
    ((CAST([tzDTUHistory_item_2].[V1] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS c3, CASE WHEN
    ([tzDTUHistory_item_2].[V1] IS NOT NULL) THEN 1 ELSE 0 END AS c4,
    ((CAST([tzDTUHistory_item_2].[V1] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS c5, CASE WHEN
    ([tzDTUHistory_item_2].[V2] IS NOT NULL) THEN 1 ELSE 0 END AS c6,
    ((CAST([tzDTUHistory_item_2].[V2] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS c7
FROM [tzDTUHistory_item] AS [tzDTUHistory_item_2] WITH (NOLOCK)
WHERE [tzDTUHistory_item_2].[DTUSet] = 1 AND [tzDTUHistory_item_2].[DTUSide] = 1 AND
    ([tzDTUHistory_item_2].[V1] IS NOT NULL OR [tzDTUHistory_item_2].[V2] IS NOT NULL) ORDER BY
    coalesce([tzDTUHistory_item_2].[DTURow], 0), [tzDTUHistory_item_2].[K0]

-- report/html/page.py: _statements
SELECT [tzDTUStep].[StepID], substring([tzDTUStep].[Statements], 1, 400001) AS substring_1
FROM [tzDTUStep]
WHERE [tzDTUStep].[RunID] = 1

-- report/html/preview_page.py: _records
SELECT count(*) AS count_1
FROM [tzDTUPreviewRecord]
WHERE [tzDTUPreviewRecord].[RunID] = 1 AND ([tzDTUPreviewRecord].[Shown] LIKE ((CAST(N'%di%' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) ESCAPE '/' OR 1 = 0)

-- report/html/preview_page.py: shown_records
SELECT TOP 25 [tzDTUPreviewRecord].[Content]
FROM [tzDTUPreviewRecord]
WHERE [tzDTUPreviewRecord].[RunID] = 1 AND ([tzDTUPreviewRecord].[Shown] LIKE ((CAST(N'%di%' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT) ESCAPE '/' OR 1 = 0) ORDER BY
    [tzDTUPreviewRecord].[Place]

-- report/model.py: count_problems
SELECT count([tzDTUProblem].[RunID]) AS count_1
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1

-- report/model.py: read_problems
SELECT TOP 10 [tzDTUProblem].[RunID] AS [RunID], [tzDTUProblem].[StepID] AS [StepID],
    [tzDTUProblem].[Batch] AS [Batch], [tzDTUProblem].[Severity] AS [Severity],
    [tzDTUProblem].[WorkTable] AS [WorkTable], [tzDTUProblem].[WorkRow] AS [WorkRow],
    [tzDTUProblem].[DTURow] AS [DTURow], [tzDTUProblem].[Path] AS [Path], [tzDTUProblem].[Field] AS
    [Field], [tzDTUProblem].[Value] AS [Value], [tzDTUProblem].[Reason] AS [Reason],
    [tzDTUProblem].[Message] AS [Message], [tzDTUProblem].[Unresolved] AS [Unresolved],
    [tzDTUProblem].[Record] AS [Record]
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 ORDER BY [tzDTUProblem].[Severity],
    coalesce([tzDTUProblem].[DTURow], (-1)), [tzDTUProblem].[WorkRow], [tzDTUProblem].[Batch],
    [tzDTUProblem].[Field]

-- report/model.py: _reasons
SELECT TOP 15 [tzDTUProblem].[Severity], [tzDTUProblem].[Field], [tzDTUProblem].[Reason], count(*)
    AS count_1
FROM [tzDTUProblem] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTUProblem].[RunID] = 1 GROUP BY [tzDTUProblem].[Severity], [tzDTUProblem].[Field],
    [tzDTUProblem].[Reason] ORDER BY [tzDTUProblem].[Severity], count(*) DESC,
    [tzDTUProblem].[Field], [tzDTUProblem].[Reason]

-- report/rejected_rows.py: _batches
SELECT [tzDTURejectedRow].[DTURow], [tzDTURejectedRow].[Cells]
FROM [tzDTURejectedRow] WITH (READPAST, READCOMMITTEDLOCK)
WHERE [tzDTURejectedRow].[RunID] = 1 ORDER BY [tzDTURejectedRow].[DTURow]

