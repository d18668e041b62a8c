-- apply/auto_add.py: resolve_again
UPDATE [#dtu_scratch] SET [DTUWrite]=1, [DTUDiffers3]=(1 - [#dtu_scratch].[DTUNew]), [DTUOpen3]=0,
    [DTUValue3]=anon_1.found FROM [#dtu_scratch], (SELECT [#dtu_scratch].[DTUID] AS id,
    anon_2.[DTUTarget] AS found
FROM [tDTUPerson] JOIN [#dtu_scratch] ON [tDTUPerson].[DTUID] = [#dtu_scratch].[DTUID] LEFT OUTER
    JOIN (SELECT anon_3.[DTUPart0] AS [DTUKey0], anon_3.[ID] AS [DTUTarget]
FROM (SELECT [team].[ID] AS [ID], [team].[Code] AS [Code], [team].[Code] AS [DTUPart0]
FROM [team]) AS anon_3) AS anon_2 ON anon_2.[DTUKey0] = [tDTUPerson].[TeamID_Code]
WHERE [#dtu_scratch].[DTUOpen3] = 1 AND anon_2.[DTUTarget] IS NOT NULL) AS anon_1 WHERE anon_1.id =
    [#dtu_scratch].[DTUID]
;SELECT @@ROWCOUNT

-- apply/commit_every.py: Intervals._apply
SELECT min([tDTUPerson].[DTUID]) AS min_1, max([tDTUPerson].[DTUID]) AS max_1
FROM [tDTUPerson]

-- apply/commit_every.py: Intervals._interval
SELECT count(*) AS count_1
FROM [tDTUPerson]
WHERE [tDTUPerson].[DTUIsGarbage] = 0 AND [tDTUPerson].[DTUID] BETWEEN 1 AND 2

-- apply/constraints.py: Constraints._descendants
SELECT [#dtu_scratch].[DTUID], [#dtu_scratch].[DTURow]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUID] IN (SELECT [#dtu_scratch].[DTUID]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUWrite] = 1 AND ([#dtu_scratch].[DTUNew] = 1 OR [#dtu_scratch].[DTUDiffers1]
    = 1) AND [#dtu_scratch].[DTUValue1] IS NOT NULL AND NOT (EXISTS (SELECT *
FROM [item] AS item_1
WHERE item_1.[code] = [#dtu_scratch].[DTUValue1])) EXCEPT SELECT anon_1.[DTUID]
FROM (SELECT [#dtu_scratch].[DTUID] AS [DTUID]
FROM [#dtu_scratch] JOIN [#dtu_scratch] AS [#dtu_scratch_1] ON [#dtu_scratch_1].[DTUValue0] =
    [#dtu_scratch].[DTUValue1]) AS anon_1)

-- apply/cycles.py: CycleCheck._scratch
INSERT INTO [#dtu_scratch] ([Hierarchy], [Node], [Parent]) SELECT [#dtu_scratch].[DTUValue1] AS
    [Hierarchy], [#dtu_scratch].[DTUValue0] AS [Node], [#dtu_scratch].[DTUValue2] AS [Parent]
FROM [#dtu_scratch] LEFT OUTER JOIN [tPosRelation] AS [tPosRelation_1] ON [#dtu_scratch].[DTUNew] =
    0 AND [tPosRelation_1].[PosID] = [#dtu_scratch].[DTUOld0] AND [tPosRelation_1].[PosHierID] =
    [#dtu_scratch].[DTUOld1]
WHERE ([#dtu_scratch].[DTUNew] = 1 OR [#dtu_scratch].[DTUDiffers2] = 1) AND
    [#dtu_scratch].[DTUValue0] IS NOT NULL
;SELECT @@ROWCOUNT

-- apply/cycles.py: CycleCheck.__call__
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUOpen1] = 1

-- apply/cycles.py: CycleCheck.__call__
SELECT TOP 1 1
FROM (SELECT [#dtu_scratch].[DTUValue1] AS [Hierarchy], [#dtu_scratch].[DTUValue0] AS [Node],
    [#dtu_scratch].[DTUValue2] AS [Parent]
FROM [#dtu_scratch] LEFT OUTER JOIN [tPosRelation] AS [tPosRelation_1] ON [#dtu_scratch].[DTUNew] =
    0 AND [tPosRelation_1].[PosID] = [#dtu_scratch].[DTUOld0] AND [tPosRelation_1].[PosHierID] =
    [#dtu_scratch].[DTUOld1]
WHERE ([#dtu_scratch].[DTUNew] = 1 OR [#dtu_scratch].[DTUDiffers2] = 1) AND
    [#dtu_scratch].[DTUValue0] IS NOT NULL) AS anon_1

-- apply/cycles.py: CycleCheck.__call__
SELECT [#dtu_scratch].[DTUValue1] AS [Hierarchy], [#dtu_scratch].[DTUValue0] AS [Node],
    [#dtu_scratch].[DTUValue2] AS [Parent], [#dtu_scratch].[DTUID]
FROM [#dtu_scratch] LEFT OUTER JOIN [tPosRelation] AS [tPosRelation_1] ON [#dtu_scratch].[DTUNew] =
    0 AND [tPosRelation_1].[PosID] = [#dtu_scratch].[DTUOld0] AND [tPosRelation_1].[PosHierID] =
    [#dtu_scratch].[DTUOld1]
WHERE ([#dtu_scratch].[DTUNew] = 1 OR [#dtu_scratch].[DTUDiffers2] = 1) AND
    [#dtu_scratch].[DTUValue0] IS NOT NULL ORDER BY coalesce([#dtu_scratch].[DTURow], 0),
    [#dtu_scratch].[DTUID]

-- apply/cycles.py: CycleCheck.__call__
SELECT [tPosRelation_1].[PosHierID] AS [Hierarchy], [tPosRelation_1].[PosID] AS [Node],
    [tPosRelation_1].[ParentPosID] AS [Parent]
FROM [tPosRelation] AS [tPosRelation_1]

-- apply/cycles.py: CycleCheck._awaits
INSERT INTO [#dtu_scratch] ([Id]) SELECT DISTINCT [tDTUEmp].[DTUID]
FROM [tDTUEmp] JOIN (SELECT anon_2.k0 AS [DTUKey0], 1 AS hit
FROM (SELECT [tDTUEmp].[Code] AS k0
FROM [tDTUEmp]
WHERE [tDTUEmp].[DTUIsGarbage] = 0) AS anon_2) AS anon_1 ON anon_1.[DTUKey0] = [tDTUEmp].[Boss_Code]
;SELECT @@ROWCOUNT

-- apply/cycles.py: CycleCheck._has_cycle
SELECT count(*) AS count_1
FROM [#dtu_scratch]

-- apply/cycles.py: CycleCheck._fault
SELECT anon_1.[DTUKey0], anon_1.[DTUTarget]
FROM (SELECT anon_2.[GlobalPosCode] AS [DTUKey0], anon_2.[PosID] AS [DTUTarget]
FROM (SELECT [tPosition].[PosID] AS [PosID], [tPosition].[GlobalPosCode] AS [GlobalPosCode],
    [tPosition].[Title] AS [Title], [tPosition].[GlobalPosCode] AS [DTUPart0]
FROM [tPosition]) AS anon_2) AS anon_1

-- apply/delta.py: Delta.move_to_wave
UPDATE [#dtu_scratch] SET [DTUWave]=1 WHERE [#dtu_scratch].[DTUID] IN (1)
;SELECT @@ROWCOUNT

-- apply/delta.py: Delta._shared_lookups
SELECT count(*) AS count_1
FROM [tDTUItem]
WHERE CASE WHEN (((CAST([tDTUItem].[B_name] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) = ((CAST([tDTUItem].[A_name] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) OR ((CAST([tDTUItem].[B_name] AS nvarchar(max)) + N'|') COLLATE
    Latin1_General_100_BIN2) IS NULL AND ((CAST([tDTUItem].[A_name] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) IS NULL) THEN 1 ELSE 0 END = 0

-- apply/dependants.py: Edges.__init__
SELECT anon_1.id, [tDTUDept].[DTUID]
FROM [tDTUDept] JOIN (SELECT [tDTUEmp].[DTUID] AS id, [tDTUEmp].[code] AS [DTUKey0]
FROM [tDTUEmp]
WHERE [tDTUEmp].[DTUIsGarbage] = 0) AS anon_1 ON anon_1.[DTUKey0] = [tDTUDept].[head_code] LEFT
    OUTER JOIN (SELECT anon_3.[DTUPart0] AS [DTUKey0], anon_3.[id] AS [DTUTarget]
FROM (SELECT [emp].[id] AS [id], [emp].[code] AS [code], [emp].[age] AS [age], [emp].[boss] AS
    [boss], [emp].[dept] AS [dept], [emp].[code] AS [DTUPart0]
FROM [emp]) AS anon_3) AS anon_2 ON anon_2.[DTUKey0] = [tDTUDept].[head_code]
WHERE [tDTUDept].[DTUIsGarbage] = 0 AND anon_2.[DTUTarget] IS NULL ORDER BY anon_1.id

-- apply/duplicates.py: Followers.promote
SELECT count(*) AS count_1
FROM (SELECT [#dtu_scratch].[Follower] AS [Follower], [#dtu_scratch].[Leader] AS [Leader],
    [#dtu_scratch].[Place] AS [Place]
FROM [#dtu_scratch], [tDTUEmp]
WHERE [#dtu_scratch].[Leader] IN (SELECT [tDTUEmp].[DTUID]
FROM [tDTUEmp]
WHERE [tDTUEmp].[DTUIsGarbage] != 0) AND [#dtu_scratch].[Follower] = [tDTUEmp].[DTUID] AND
    [tDTUEmp].[DTUIsGarbage] = 0) AS anon_1

-- apply/duplicates.py: Followers.promote
DELETE FROM [#dtu_scratch] WHERE [#dtu_scratch].[Follower] IN (SELECT [#dtu_scratch].[Member]
FROM [#dtu_scratch])
;SELECT @@ROWCOUNT

-- apply/duplicates.py: Followers.add
INSERT INTO [#dtu_scratch] ([Follower], [Leader], [Place]) SELECT anon_1.follower, anon_1.leader,
    anon_1.[Place]
FROM (SELECT [#dtu_scratch].[Member] AS follower, first_value([#dtu_scratch].[Member]) OVER
    (PARTITION BY [#dtu_scratch].[Family] ORDER BY [#dtu_scratch].[Place] DESC) AS leader,
    [#dtu_scratch].[Place] AS [Place]
FROM [#dtu_scratch], [tDTUEmp]
WHERE [#dtu_scratch].[Member] = [tDTUEmp].[DTUID] AND [tDTUEmp].[DTUIsGarbage] = 0) AS anon_1
WHERE anon_1.follower != anon_1.leader
;SELECT @@ROWCOUNT

-- apply/duplicates.py: members_of
INSERT INTO [#dtu_scratch] ([Member], [Family], [Place]) SELECT anon_1.id, anon_1.family,
    anon_1.place
FROM (SELECT [tDTUEmp].[DTUID] AS id, min([tDTUEmp].[DTUID]) OVER (PARTITION BY [tDTUEmp].[code]) AS
    family, row_number() OVER (PARTITION BY [tDTUEmp].[code] ORDER BY coalesce([tDTUEmp].[DTURow],
    0), [tDTUEmp].[DTUID]) AS place, count(*) OVER (PARTITION BY [tDTUEmp].[code]) AS size
FROM [tDTUEmp]
WHERE [tDTUEmp].[DTUIsGarbage] = 0) AS anon_1
WHERE anon_1.size > 1
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._scratch
INSERT INTO [#dtu_scratch] ([DTUGone], [DTUOld0], [DTUKey0], [DTUKey1], [DTUStays]) SELECT
    [#dtu_scratch].[Id] AS k0, phone_1.[id] AS k1, phone_1.[contact_id] AS k2, phone_1.[kind] AS k3,
    ((CAST(NULL AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS stays
FROM [#dtu_scratch] JOIN [tDTUPhone] ON [tDTUPhone].[DTUID] = [#dtu_scratch].[Id] JOIN
    [#dtu_scratch] ON [#dtu_scratch].[Origin] = [#dtu_scratch].[DTUID] JOIN [phone] AS phone_1 ON
    phone_1.[id] = [#dtu_scratch].[DTUOld0]
WHERE [#dtu_scratch].[Leads] = 1 AND [tDTUPhone].[DTUIsGarbage] = 0 AND [#dtu_scratch].[Action] = 2
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._free_keys
SELECT TOP 1 1
FROM (SELECT anon_2.[Id] AS [Id]
FROM (SELECT [tDTUContact].[code] AS [DTUKey0], [#dtu_scratch].[Id] AS [Id], [#dtu_scratch].[Family]
    AS [Family]
FROM [tDTUContact], [#dtu_scratch]
WHERE [#dtu_scratch].[Batch] < 0 AND [tDTUContact].[DTUID] = [#dtu_scratch].[Origin] AND
    [#dtu_scratch].[Leads] = 1) AS anon_2 JOIN (SELECT [tDTUContact].[code] AS [DTUKey0],
    [#dtu_scratch].[Id] AS [Id], [#dtu_scratch].[Family] AS [Family]
FROM [tDTUContact], [#dtu_scratch]
WHERE [#dtu_scratch].[Batch] < 0 AND [tDTUContact].[DTUID] = [#dtu_scratch].[Id]) AS anon_3 ON
    anon_3.[DTUKey0] = anon_2.[DTUKey0] AND anon_3.[Family] != anon_2.[Family]) AS anon_1

-- apply/feeds/handler.py: Feed._free_keys.park
UPDATE [#dtu_scratch] SET [DTUKey0]=(((CAST(N'~' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) +
    coalesce(((CAST([#dtu_scratch].[DTUGone] AS nvarchar(max))) COLLATE DATABASE_DEFAULT), ''))
    WHERE [#dtu_scratch].[DTUGone] IN (SELECT anon_1.[Id]
FROM (SELECT [tDTUContact].[code] AS [DTUKey0], [#dtu_scratch].[Id] AS [Id], [#dtu_scratch].[Family]
    AS [Family]
FROM [tDTUContact], [#dtu_scratch]
WHERE [#dtu_scratch].[Batch] < 0 AND [tDTUContact].[DTUID] = [#dtu_scratch].[Origin] AND
    [#dtu_scratch].[Leads] = 1) AS anon_1 JOIN (SELECT [tDTUContact].[code] AS [DTUKey0],
    [#dtu_scratch].[Id] AS [Id], [#dtu_scratch].[Family] AS [Family]
FROM [tDTUContact], [#dtu_scratch]
WHERE [#dtu_scratch].[Batch] < 0 AND [tDTUContact].[DTUID] = [#dtu_scratch].[Id]) AS anon_2 ON
    anon_2.[DTUKey0] = anon_1.[DTUKey0] AND anon_2.[Family] != anon_1.[Family])
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._delete_unreferred
DELETE FROM [#dtu_scratch] WHERE [#dtu_scratch].[DTUStays] IS NULL
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._refuse_beyond_limit
SELECT count(*) AS count_1
FROM (SELECT [contact].[id] AS [id], [contact].[code] AS [code], [contact].[mail] AS [mail],
    [contact].[age] AS [age], [contact].[own] AS [own], [contact].[code] AS [DTUPart0]
FROM [contact]) AS anon_1

-- apply/feeds/handler.py: Feed._deleted_and_inserted
INSERT INTO [#dtu_scratch] ([DTUID]) SELECT [#dtu_scratch].[Id]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Leads] = 1 AND [#dtu_scratch].[Action] = 1 AND [#dtu_scratch].[Id] IS NOT NULL
    AND [#dtu_scratch].[Family] IN (SELECT [#dtu_scratch_1].[Family]
FROM [#dtu_scratch] AS [#dtu_scratch_1]
WHERE [#dtu_scratch_1].[Action] = 2)
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._deleted_and_inserted
SELECT TOP 1 1
FROM [#dtu_scratch]

-- apply/feeds/handler.py: Feed._move
SELECT max([#dtu_scratch].[Level]) AS max_1
FROM [#dtu_scratch]

-- apply/feeds/handler.py: Feed._follow_parents
INSERT INTO [#dtu_scratch] ([Id]) SELECT DISTINCT [#dtu_scratch].[Id]
FROM [#dtu_scratch] JOIN [tDTUPhone] ON [tDTUPhone].[DTUID] = [#dtu_scratch].[Id] JOIN
    [#dtu_scratch] ON [#dtu_scratch].[Origin] = [#dtu_scratch].[DTUID] JOIN (SELECT anon_2.[DTUKey0]
    AS [DTUKey0], anon_3.[DTUPart1] AS [DTUKey1], anon_3.[id] AS id
FROM (SELECT [phone].[id] AS [id], [phone].[contact_id] AS [contact_id], [phone].[kind] AS [kind],
    [phone].[contact_id] AS [DTUPart0], [phone].[kind] AS [DTUPart1]
FROM [phone]) AS anon_3 JOIN (SELECT anon_4.[DTUPart0] AS [DTUKey0], anon_4.[id] AS [DTUTarget]
FROM (SELECT [contact].[id] AS [id], [contact].[code] AS [code], [contact].[mail] AS [mail],
    [contact].[age] AS [age], [contact].[own] AS [own], [contact].[code] AS [DTUPart0]
FROM [contact]) AS anon_4) AS anon_2 ON anon_2.[DTUTarget] = anon_3.[contact_id]) AS anon_1 ON
    anon_1.[DTUKey0] = [tDTUPhone].[contact_id_code] AND anon_1.[DTUKey1] = [tDTUPhone].[kind] AND
    anon_1.id = [#dtu_scratch].[DTUOld0]
WHERE [#dtu_scratch].[Leads] = 1
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._follow_parents
DELETE FROM [#dtu_scratch] WHERE [#dtu_scratch].[Last] IN (SELECT [#dtu_scratch].[Id]
FROM [#dtu_scratch])
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._find_by_new_keys
DELETE FROM [#dtu_scratch] WHERE EXISTS (SELECT *
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUOld0] = [#dtu_scratch].[DTUOld0])
;SELECT @@ROWCOUNT

-- apply/feeds/handler.py: Feed._find_by_new_keys
INSERT INTO [#dtu_scratch] ([DTUID], [DTUOld0]) SELECT [#dtu_scratch].[DTUID],
    [#dtu_scratch].[DTUOld0]
FROM [#dtu_scratch]
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedRows.reject_with_leaders
INSERT INTO [#dtu_scratch] ([Batch], [Cause]) SELECT [#dtu_scratch].[Batch],
    max([#dtu_scratch].[DTURow]) AS max_1
FROM [#dtu_scratch] LEFT OUTER JOIN [tDTUContact] ON [tDTUContact].[DTUID] = [#dtu_scratch].[Id]
WHERE [#dtu_scratch].[Decides] = 1 AND ([#dtu_scratch].[Id] IS NULL OR [tDTUContact].[DTUIsGarbage]
    != 0) GROUP BY [#dtu_scratch].[Batch]
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: stored_rows
INSERT INTO [#dtu_scratch] ([DTUID], [DTUOld0]) SELECT [tDTUPhone].[DTUID] AS k0, anon_1.id AS k1
FROM [tDTUPhone] JOIN (SELECT anon_2.[DTUKey0] AS [DTUKey0], anon_3.[DTUPart1] AS [DTUKey1],
    anon_3.[id] AS id
FROM (SELECT [phone].[id] AS [id], [phone].[contact_id] AS [contact_id], [phone].[kind] AS [kind],
    [phone].[contact_id] AS [DTUPart0], [phone].[kind] AS [DTUPart1]
FROM [phone]) AS anon_3 JOIN (SELECT anon_4.[DTUPart0] AS [DTUKey0], anon_4.[id] AS [DTUTarget]
FROM (SELECT [contact].[id] AS [id], [contact].[code] AS [code], [contact].[mail] AS [mail],
    [contact].[age] AS [age], [contact].[own] AS [own], [contact].[code] AS [DTUPart0]
FROM [contact]) AS anon_4) AS anon_2 ON anon_2.[DTUTarget] = anon_3.[contact_id]) AS anon_1 ON
    anon_1.[DTUKey0] = [tDTUPhone].[contact_id_code] AND anon_1.[DTUKey1] = [tDTUPhone].[kind]
WHERE [tDTUPhone].[DTUIsGarbage] = 0 AND CASE WHEN (lower(coalesce([tDTUPhone].[DTUOperation], ''))
    IN (((CAST(N'i' AS nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'insert' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'u' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT), ((CAST(N'update' AS nvarchar(max))) COLLATE DATABASE_DEFAULT))) THEN 1 WHEN
    (lower(coalesce([tDTUPhone].[DTUOperation], '')) IN (((CAST(N'd' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT), ((CAST(N'delete' AS nvarchar(max))) COLLATE DATABASE_DEFAULT))) THEN 2 WHEN
    (lower(coalesce([tDTUPhone].[DTUOperation], '')) IN (((CAST(N'b' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT))) THEN 3 END IN (2, 3)
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedOrder._screen
UPDATE [tDTUContact] SET [mail]=NULL, [age]=NULL WHERE CASE WHEN
    (lower(coalesce([tDTUContact].[DTUOperation], '')) IN (((CAST(N'i' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT), ((CAST(N'insert' AS nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'u' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'update' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT))) THEN 1 WHEN (lower(coalesce([tDTUContact].[DTUOperation], '')) IN
    (((CAST(N'd' AS nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'delete' AS nvarchar(max)))
    COLLATE DATABASE_DEFAULT))) THEN 2 WHEN (lower(coalesce([tDTUContact].[DTUOperation], '')) IN
    (((CAST(N'b' AS nvarchar(max))) COLLATE DATABASE_DEFAULT))) THEN 3 END != 1
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedOrder._in_order
INSERT INTO [#dtu_scratch] ([Place], [Id], [DTURow], [Action], [Family], [Batch], [Origin], [Leads],
    [Decides]) SELECT anon_1.k0 AS k0, anon_1.k1 AS k1, anon_1.k2 AS k2, anon_1.k3 AS k3, anon_1.k4
    AS k4, anon_1.k4 AS k5, min(CASE WHEN (anon_1.k3 = 2) THEN anon_1.k1 END) OVER (PARTITION BY
    anon_1.k4) AS k6, CASE WHEN (anon_1.k0 = max(anon_1.k0) OVER (PARTITION BY anon_1.k4)) THEN 1
    ELSE 0 END AS k7, CASE WHEN (anon_1.k0 = max(anon_1.k0) OVER (PARTITION BY anon_1.k4)) THEN 1
    ELSE 0 END AS k8
FROM (SELECT row_number() OVER (ORDER BY anon_2.k4, coalesce(anon_2.k1, 0), anon_2.k0) AS k0,
    anon_2.k0 AS k1, anon_2.k1 AS k2, anon_2.k2 AS k3, dense_rank() OVER (ORDER BY anon_2.k4) AS k4
FROM (SELECT [tDTUContact].[DTUID] AS k0, [tDTUContact].[DTURow] AS k1, CASE WHEN
    (lower(coalesce([tDTUContact].[DTUOperation], '')) IN (((CAST(N'i' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT), ((CAST(N'insert' AS nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'u' AS
    nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'update' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT))) THEN 1 WHEN (lower(coalesce([tDTUContact].[DTUOperation], '')) IN
    (((CAST(N'd' AS nvarchar(max))) COLLATE DATABASE_DEFAULT), ((CAST(N'delete' AS nvarchar(max)))
    COLLATE DATABASE_DEFAULT))) THEN 2 WHEN (lower(coalesce([tDTUContact].[DTUOperation], '')) IN
    (((CAST(N'b' AS nvarchar(max))) COLLATE DATABASE_DEFAULT))) THEN 3 END AS k2, 0 AS k3,
    [tDTUContact].[code] AS k4
FROM [tDTUContact]) AS anon_2) AS anon_1
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedOrder._supersede
INSERT INTO [#dtu_scratch] ([Follower]) SELECT [#dtu_scratch].[Id]
FROM [#dtu_scratch] LEFT OUTER JOIN [#dtu_scratch] ON [#dtu_scratch].[OldRow] =
    [#dtu_scratch].[DTURow] JOIN [tDTUContact] ON [tDTUContact].[DTUID] = [#dtu_scratch].[Id]
WHERE [#dtu_scratch].[Action] = 3 AND [#dtu_scratch].[OldRow] IS NULL AND
    [tDTUContact].[DTUIsGarbage] = 0
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedOrder._leave_out
DELETE FROM [#dtu_scratch] WHERE [#dtu_scratch].[Id] IN (SELECT [#dtu_scratch].[Follower]
FROM [#dtu_scratch])
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedOrder._by_sequence
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Leads] = 0

-- apply/feeds/order.py: FeedOrder._follow_renames
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Action] = 3

-- apply/feeds/order.py: FeedOrder._follow_renames
SELECT [#dtu_scratch].[DTURow], [#dtu_scratch].[Id], [#dtu_scratch].[Family],
    [#dtu_scratch].[Action], [#dtu_scratch].[OldRow]
FROM [#dtu_scratch] LEFT OUTER JOIN [#dtu_scratch] ON [#dtu_scratch].[NewRow] =
    [#dtu_scratch].[DTURow]
WHERE [#dtu_scratch].[Family] IN (SELECT anon_1.[OldKey]
FROM (SELECT [#dtu_scratch].[OldKey] AS [OldKey]
FROM [#dtu_scratch] UNION SELECT [#dtu_scratch].[NewKey] AS [NewKey]
FROM [#dtu_scratch]) AS anon_1) AND [#dtu_scratch].[DTURow] IS NOT NULL ORDER BY
    [#dtu_scratch].[DTURow]

-- apply/feeds/order.py: FeedOrder._pairs
INSERT INTO [#dtu_scratch] ([OldRow], [NewRow], [OldKey], [NewKey]) SELECT [#dtu_scratch_1].[DTURow]
    AS k0, [#dtu_scratch_2].[DTURow] AS k1, [#dtu_scratch_1].[Family] AS k2,
    [#dtu_scratch_2].[Family] AS k3
FROM [#dtu_scratch] AS [#dtu_scratch_1] JOIN (SELECT [tDTUIn_Typed].[DTURow] AS k0,
    lead([tDTUIn_Typed].[DTURow]) OVER (ORDER BY [tDTUIn_Typed].[DTURow]) AS k1
FROM [tDTUIn_Typed]) AS anon_1 ON anon_1.k0 = [#dtu_scratch_1].[DTURow] LEFT OUTER JOIN
    [#dtu_scratch] AS [#dtu_scratch_2] ON [#dtu_scratch_2].[DTURow] = anon_1.k1
WHERE [#dtu_scratch_1].[Action] = 3 AND [#dtu_scratch_1].[Family] != [#dtu_scratch_2].[Family] AND
    CASE WHEN (anon_1.k1 IS NULL OR [#dtu_scratch_2].[Action] IN (2, 3)) THEN 1 ELSE 0 END = 0
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedOrder._regroup
UPDATE [#dtu_scratch] SET [Place]=[#dtu_scratch].[Place], [Family]=[#dtu_scratch].[Family],
    [Batch]=[#dtu_scratch].[Batch], [Origin]=[#dtu_scratch].[Origin],
    [Leads]=[#dtu_scratch].[Leads], [Decides]=[#dtu_scratch].[Decides] FROM [#dtu_scratch],
    [#dtu_scratch] WHERE [#dtu_scratch].[DTURow] = [#dtu_scratch].[DTURow]
;SELECT @@ROWCOUNT

-- apply/feeds/order.py: FeedOrder._table_of
CREATE TABLE #dtu_scratch (c0 nvarchar(max) NULL, c1 nvarchar(max) NULL)

-- apply/feeds/sequences.py: Sequences._of_rows
INSERT INTO [#dtu_scratch] ([Id], [KeyHash], [Number]) SELECT [tDTUContact].[DTUID],
    CAST(CAST(CAST(HASHBYTES('SHA2_256', CAST(lower(((CAST([tDTUContact].[code] AS nvarchar(max)))
    COLLATE DATABASE_DEFAULT)) AS nvarchar(max))) AS binary(8)) AS bigint) AS nvarchar(20)) AS
    anon_1, [tDTUContact].[DTUSequence]
FROM [tDTUContact]
WHERE [tDTUContact].[DTUIsGarbage] = 0 AND NOT (EXISTS (SELECT *
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Follower] = [tDTUContact].[DTUID]))
;SELECT @@ROWCOUNT

-- apply/feeds/sequences.py: Sequences.remember
DELETE FROM [tzDTUSequence_contact]
;SELECT @@ROWCOUNT

-- apply/feeds/sequences.py: Sequences.remember
DELETE FROM [tzDTUSequence_contact] WHERE [tzDTUSequence_contact].[KeyHash] IN (SELECT
    [#dtu_scratch].[KeyHash]
FROM [#dtu_scratch]) AND (EXISTS (SELECT 1
FROM [tzDTUSequence_contact] AS [tzDTUSequence_contact_1]
WHERE [tzDTUSequence_contact_1].[KeyHash] = [tzDTUSequence_contact].[KeyHash] AND
    [tzDTUSequence_contact_1].[Number] > [tzDTUSequence_contact].[Number]))
;SELECT @@ROWCOUNT

-- apply/feeds/sequences.py: Sequences.remember
INSERT INTO [tzDTUSequence_contact] ([KeyHash], [Number], [RunID]) SELECT [#dtu_scratch].[KeyHash],
    [#dtu_scratch].[Number], 1
FROM [#dtu_scratch]
;SELECT @@ROWCOUNT

-- apply/feeds/sequences.py: Sequences.undo
DELETE FROM [tzDTUSequence_contact] WHERE [tzDTUSequence_contact].[RunID] = 2
;SELECT @@ROWCOUNT

-- apply/handler.py: warn_of_empty_lookups
SELECT TOP 1 1
FROM (SELECT anon_2.[DTUPart0] AS [DTUKey0]
FROM (SELECT [team].[id] AS [id], [team].[code] AS [code], [team].[code] AS [DTUPart0]
FROM [team]) AS anon_2) AS anon_1

-- apply/handler.py: count_rows
SELECT count(*) AS count_1
FROM (SELECT [#dtu_scratch].[DTUID] AS [DTUID]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUWrite] = 1 UNION SELECT [#dtu_scratch].[DTUID] AS [DTUID]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUWrite] = 1) AS anon_1

-- apply/handler.py: ApplyHandler.count_superseded
SELECT count(*) AS count_1
FROM [tDTUEmp]
WHERE [tDTUEmp].[DTUIsGarbage] = 0 AND (EXISTS (SELECT *
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[Follower] = [tDTUEmp].[DTUID]))

-- apply/key_names.py: _within
SELECT DISTINCT TOP 2 ((CAST(anon_1.[tenant] AS nvarchar(max))) COLLATE DATABASE_DEFAULT) AS k0
FROM (SELECT [dept].[tenant] AS [tenant], [dept].[id] AS [id], [dept].[code] AS [code],
    [dept].[code] AS [DTUPart0]
FROM [dept]
WHERE (tenant = 2)) AS anon_1

-- apply/languages.py: insert_rows
SELECT max([grade].[ID]) AS max_1
FROM [grade]

-- apply/last_wins.py: RepeatedRows._reject_blanks
SELECT [#dtu_scratch].[Family], [#dtu_scratch].[Member], CASE WHEN ([tDTUPerson].[name] IS NOT NULL)
    THEN 1 WHEN (CASE WHEN (1 = 0) THEN 1 ELSE 0 END = 1) THEN 0 ELSE 2 END AS anon_1, CASE WHEN
    ([tDTUPerson].[age] IS NOT NULL) THEN 1 WHEN (CASE WHEN (1 = 0) THEN 1 ELSE 0 END = 1) THEN 0
    ELSE 2 END AS anon_2, CASE WHEN ([tDTUPerson].[team_id_code] IS NOT NULL) THEN 1 WHEN (CASE WHEN
    (1 = 0) THEN 1 ELSE 0 END = 1) THEN 0 ELSE 2 END AS anon_3
FROM [tDTUPerson] JOIN [#dtu_scratch] ON [#dtu_scratch].[Member] = [tDTUPerson].[DTUID]
WHERE [tDTUPerson].[DTUIsGarbage] = 0 ORDER BY [#dtu_scratch].[Family], [#dtu_scratch].[Place]

-- apply/last_wins.py: RepeatedRows._carry
UPDATE [tDTUEmp] SET [name]=anon_1.v0 FROM [tDTUEmp], (SELECT anon_2.id AS id, [tDTUEmp_1].[name] AS
    v0
FROM (SELECT [#dtu_scratch].[Member] AS id, first_value([#dtu_scratch].[Member]) OVER (PARTITION BY
    [#dtu_scratch].[Family] ORDER BY CASE WHEN ([tDTUEmp].[name] IS NOT NULL) THEN 1 ELSE 0 END
    DESC, [#dtu_scratch].[Place] DESC) AS donor, max([#dtu_scratch].[Place]) OVER (PARTITION BY
    [#dtu_scratch].[Family]) - [#dtu_scratch].[Place] AS later
FROM [tDTUEmp] JOIN [#dtu_scratch] ON [#dtu_scratch].[Member] = [tDTUEmp].[DTUID]
WHERE [tDTUEmp].[DTUIsGarbage] = 0) AS anon_2, [tDTUEmp] AS [tDTUEmp_1]
WHERE anon_2.later = 0 AND anon_2.id != anon_2.donor AND [tDTUEmp_1].[DTUID] = anon_2.donor) AS
    anon_1 WHERE [tDTUEmp].[DTUID] = anon_1.id
;SELECT @@ROWCOUNT

-- apply/lifecycle/comebacks.py: Comebacks._find
INSERT INTO [#dtu_scratch] ([DTUID], [DTUOld0], [DTUKey0]) SELECT anon_1.k0, anon_1.k1, anon_1.k2
FROM (SELECT [tDTUEmp].[DTUID] AS k0, anon_2.[ID] AS k1, anon_2.[Code] AS k2
FROM [tDTUEmp] LEFT OUTER JOIN (SELECT anon_4.[DTUPart0] AS [DTUKey0]
FROM (SELECT [emp].[ID] AS [ID], [emp].[Code] AS [Code], [emp].[Name] AS [Name], [emp].[Pay] AS
    [Pay], [emp].[Memo] AS [Memo], [emp].[Code] AS [DTUPart0]
FROM [emp]) AS anon_4) AS anon_3 ON anon_3.[DTUKey0] = [tDTUEmp].[Code] LEFT OUTER JOIN (SELECT
    anon_5.[DTUPart0] AS [DTUKey0], anon_5.[ID] AS [ID], anon_5.[Code] AS [Code]
FROM (SELECT [emp].[ID] AS [ID], [emp].[Code] AS [Code], [emp].[Name] AS [Name], [emp].[Pay] AS
    [Pay], [emp].[Memo] AS [Memo], [emp].[Code] AS [DTUPart0]
FROM [emp]) AS anon_5) AS anon_2 ON anon_2.[DTUKey0] = [tDTUEmp].[DTUFormer_Code]
WHERE [tDTUEmp].[DTUFormer_Code] IS NOT NULL AND CASE WHEN (EXISTS (SELECT [tDTUEmp].[Code]
    INTERSECT SELECT [tDTUEmp].[DTUFormer_Code])) THEN 1 ELSE 0 END = 0 AND anon_3.[DTUKey0] IS NULL
    AND anon_2.[DTUKey0] IS NOT NULL AND [tDTUEmp].[DTUIsGarbage] = 0) AS anon_1
;SELECT @@ROWCOUNT

-- apply/lifecycle/deletion.py: Deletion.spare_referred
UPDATE [#dtu_scratch] SET [DTUStays]=NULL WHERE [#dtu_scratch].[DTUStays] IS NOT NULL
;SELECT @@ROWCOUNT

-- apply/lifecycle/deletion.py: Deletion.spare_referred
SELECT count(*) AS count_1
FROM (SELECT 1 AS one
FROM [#dtu_scratch] JOIN [kid] WITH (XLOCK, ROWLOCK) ON [kid].[ID] = [#dtu_scratch].[DTUOld0]) AS
    anon_1

-- apply/lifecycle/deletion.py: Deletion._spare
UPDATE [#dtu_scratch] SET [DTUStays]=((CAST(N'claim.LineID refers to it' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) WHERE [#dtu_scratch].[DTUStays] IS NULL AND [#dtu_scratch].[DTUGone] IN
    (SELECT [#dtu_scratch_1].[DTUGone]
FROM [#dtu_scratch] AS [#dtu_scratch_1] JOIN [line] AS line_1 ON line_1.[ID] =
    [#dtu_scratch_1].[DTUOld0] JOIN [claim] AS claim_1 ON claim_1.[LineID] = line_1.[ID])
;SELECT @@ROWCOUNT

-- apply/lifecycle/deletion.py: Deletion.delete
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUStays] IS NULL

-- apply/lifecycle/deletion.py: Deletion._warn_of_staying
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUStays] IS NOT NULL

-- apply/lifecycle/former_keys.py: FormerKeys.reject_unclear
INSERT INTO [#dtu_scratch] ([Id], [HasKey], [HasFormer]) SELECT [tDTUEmp].[DTUID], max(CASE WHEN
    (anon_1.[DTUKey0] IS NOT NULL) THEN 1 ELSE 0 END) AS max_1, max(CASE WHEN (anon_2.[DTUKey0] IS
    NOT NULL) THEN 1 ELSE 0 END) AS max_2
FROM [tDTUEmp] LEFT OUTER JOIN (SELECT anon_3.[DTUPart0] AS [DTUKey0]
FROM (SELECT [emp].[ID] AS [ID], [emp].[Code] AS [Code], [emp].[Name] AS [Name], [emp].[Pay] AS
    [Pay], [emp].[Memo] AS [Memo], [emp].[Code] AS [DTUPart0]
FROM [emp]) AS anon_3) AS anon_1 ON anon_1.[DTUKey0] = [tDTUEmp].[Code] LEFT OUTER JOIN (SELECT
    anon_4.[DTUPart0] AS [DTUKey0]
FROM (SELECT [emp].[ID] AS [ID], [emp].[Code] AS [Code], [emp].[Name] AS [Name], [emp].[Pay] AS
    [Pay], [emp].[Memo] AS [Memo], [emp].[Code] AS [DTUPart0]
FROM [emp]) AS anon_4) AS anon_2 ON anon_2.[DTUKey0] = [tDTUEmp].[DTUFormer_Code]
WHERE [tDTUEmp].[DTUFormer_Code] IS NOT NULL AND CASE WHEN (EXISTS (SELECT [tDTUEmp].[Code]
    INTERSECT SELECT [tDTUEmp].[DTUFormer_Code])) THEN 1 ELSE 0 END = 0 AND (anon_1.[DTUKey0] IS
    NULL OR anon_2.[DTUKey0] IS NOT NULL) GROUP BY [tDTUEmp].[DTUID]
;SELECT @@ROWCOUNT

-- apply/lifecycle/former_keys.py: FormerKeys.reject_unclear
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[HasFormer] = 1

-- apply/lifecycle/missing_rows.py: MissingRows._require_whole_input
SELECT count(*) AS count_1
FROM [tDTUIn_Typed]

-- apply/lifecycle/missing_rows.py: MissingRows.find
SELECT count(*) AS count_1
FROM (SELECT anon_2.[code] AS [DTUKey0], anon_2.[id] AS id, anon_2.[code] AS code, anon_2.[name] AS
    name, anon_2.[age] AS age, anon_2.[active] AS active, anon_2.[team_id] AS team_id
FROM (SELECT [person].[id] AS [id], [person].[code] AS [code], [person].[name] AS [name],
    [person].[age] AS [age], [person].[active] AS [active], [person].[team_id] AS [team_id],
    [person].[code] AS [DTUPart0]
FROM [person]) AS anon_2) AS anon_1
WHERE anon_1.[DTUKey0] IS NOT NULL AND CASE WHEN (CAST(N'...' AS bigint) = anon_1.active OR
    CAST(N'...' AS bigint) IS NULL AND anon_1.active IS NULL) THEN 1 ELSE 0 END = 0

-- apply/lifecycle/missing_rows.py: MissingRows._candidates
INSERT INTO [#dtu_scratch] ([DTUOld0], [DTUKey0], [DTUField0], [DTULeaf0]) SELECT anon_1.id AS k0,
    anon_1.code AS k1, anon_1.code AS k2, anon_1.[DTUKey0] AS k3
FROM (SELECT anon_2.[code] AS [DTUKey0], anon_2.[id] AS id, anon_2.[code] AS code, anon_2.[name] AS
    name, anon_2.[age] AS age, anon_2.[active] AS active, anon_2.[team_id] AS team_id
FROM (SELECT [person].[id] AS [id], [person].[code] AS [code], [person].[name] AS [name],
    [person].[age] AS [age], [person].[active] AS [active], [person].[team_id] AS [team_id],
    [person].[code] AS [DTUPart0]
FROM [person]) AS anon_2) AS anon_1 LEFT OUTER JOIN (SELECT anon_4.k0 AS [DTUKey0], 1 AS hit
FROM (SELECT [tDTUPerson].[code] AS k0
FROM [tDTUPerson]) AS anon_4) AS anon_3 ON anon_3.[DTUKey0] = anon_1.[DTUKey0]
WHERE anon_1.[DTUKey0] IS NOT NULL AND CASE WHEN (CAST(N'...' AS bigint) = anon_1.active OR
    CAST(N'...' AS bigint) IS NULL AND anon_1.active IS NULL) THEN 1 ELSE 0 END = 0 AND anon_3.hit
    IS NULL
;SELECT @@ROWCOUNT

-- apply/lifecycle/missing_rows.py: MissingRows._take_out
DELETE FROM [#dtu_scratch] WHERE [#dtu_scratch].[DTUGone] IN (SELECT [#dtu_scratch_1].[DTUGone]
FROM [#dtu_scratch] AS [#dtu_scratch_1] JOIN (SELECT anon_2.k0 AS [DTUKey0], 1 AS hit
FROM (SELECT (([#dtu_scratch].[code]) COLLATE Latin1_General_CI_AS) AS k0
FROM [#dtu_scratch]) AS anon_2) AS anon_1 ON [#dtu_scratch_1].[DTULeaf0] = anon_1.[DTUKey0])
;SELECT @@ROWCOUNT

-- apply/lifecycle/replaced_values.py: ReplacedValues.entries
INSERT INTO [#dtu_scratch] ([DTUOld0], [O0], [N0], [O1], [N1]) SELECT anon_1.[DTUOld0], anon_1.[O0],
    anon_1.[N0], anon_1.[O1], anon_1.[N1]
FROM (SELECT anon_2.[DTUOld0] AS [DTUOld0], anon_2.[O0] AS [O0], anon_2.[N0] AS [N0], anon_2.[O1] AS
    [O1], anon_2.[N1] AS [N1], row_number() OVER (PARTITION BY anon_2.[DTUOld0] ORDER BY anon_2.run
    DESC) AS age
FROM (SELECT [tzDTUReplaced_emp_7482aa39a7].[SetBy] AS run, [tzDTUReplaced_emp_7482aa39a7].[K0] AS
    [DTUOld0], [tzDTUReplaced_emp_7482aa39a7].[O0] AS [O0], [tzDTUReplaced_emp_7482aa39a7].[N0] AS
    [N0], [tzDTUReplaced_emp_7482aa39a7].[O1] AS [O1], [tzDTUReplaced_emp_7482aa39a7].[N1] AS [N1]
FROM [tzDTUReplaced_emp_7482aa39a7] JOIN [emp] AS emp_1 ON emp_1.[ID] =
    [tzDTUReplaced_emp_7482aa39a7].[K0] AND CASE WHEN (emp_1.[Code] =
    [tzDTUReplaced_emp_7482aa39a7].[L0]) THEN 1 ELSE 0 END != 0
WHERE [tzDTUReplaced_emp_7482aa39a7].[EndedBy] IS NULL) AS anon_2) AS anon_1
WHERE anon_1.age = 1
;SELECT @@ROWCOUNT

-- apply/lifecycle/replaced_values.py: ReplacedValues.end
UPDATE [tzDTUReplaced_emp_7482aa39a7] SET [EndedBy]=4 FROM [tzDTUReplaced_emp_7482aa39a7],
    [#dtu_scratch] WHERE [tzDTUReplaced_emp_7482aa39a7].[K0] = [#dtu_scratch].[DTUOld0] AND
    [tzDTUReplaced_emp_7482aa39a7].[EndedBy] IS NULL AND [#dtu_scratch].[DTUID] IN (SELECT
    [tDTUEmp].[DTUID]
FROM [tDTUEmp]
WHERE [tDTUEmp].[DTUIsGarbage] = 0)
;SELECT @@ROWCOUNT

-- apply/lifecycle/replaced_values.py: ReplacedValues.end_orphans
UPDATE [tzDTUReplaced_emp_7482aa39a7] SET [EndedBy]=3 WHERE [tzDTUReplaced_emp_7482aa39a7].[EndedBy]
    IS NULL AND NOT (EXISTS (SELECT *
FROM [emp] AS emp_1
WHERE emp_1.[ID] = [tzDTUReplaced_emp_7482aa39a7].[K0]))
;SELECT @@ROWCOUNT

-- apply/lifecycle/replaced_values.py: ReplacedValues.scratch
INSERT INTO [#dtu_scratch] ([DTUOld0], [O0]) SELECT person_1.[id] AS k0, person_1.[active] AS k1
FROM [#dtu_scratch] JOIN [person] AS person_1 ON person_1.[id] = [#dtu_scratch].[DTUOld0]
;SELECT @@ROWCOUNT

-- apply/lifecycle/replaced_values.py: ReplacedValues.add
INSERT INTO [tzDTUReplaced_person_d829dfc588] ([SetBy], [K0], [L0], [O0], [N0]) SELECT 1 AS k0,
    person_1.[id] AS k1, person_1.[code] AS k2, [#dtu_scratch].[O0] AS k3, person_1.[active] AS k4
FROM [#dtu_scratch] JOIN [person] AS person_1 ON person_1.[id] = [#dtu_scratch].[DTUOld0]
;SELECT @@ROWCOUNT

-- apply/lifecycle/timeline.py: Timeline.lay_out
INSERT INTO [#dtu_scratch] ([DTUOld0], [DTUKey0], [DTUKey1], [Stored], [Earlier], [Owner], [DTUID],
    [Start], [Own], [IsNew], [IsSupplied], [IsBlank], [IsGone]) SELECT anon_1.[ID] AS k0,
    anon_1.[EmpID] AS k1, anon_1.[Since] AS k2, anon_1.[Till] AS k3, anon_1.[Till] AS k4,
    min([tDTUPay].[DTUID]) OVER (PARTITION BY [tDTUPay].[EmpID_Code]) AS k5, [tDTUPay].[DTUID] AS
    k6, [tDTUPay].[Since] AS k7, CASE WHEN ([tDTUPay].[Till] IS NOT NULL) THEN [tDTUPay].[Till] ELSE
    anon_1.[Till] END AS k8, CASE WHEN (anon_1.[Since] IS NULL) THEN 1 ELSE 0 END AS k9, CASE WHEN
    ([tDTUPay].[Till] IS NOT NULL) THEN 1 ELSE 0 END AS k10, CASE WHEN ([tDTUPay].[Till] IS NULL AND
    CASE WHEN (1 = 0) THEN 1 ELSE 0 END = 0) THEN 1 ELSE 0 END AS k11, 0 AS k12
FROM [tDTUPay] LEFT OUTER JOIN (SELECT anon_2.[DTUKey0] AS [DTUKey0], anon_3.[DTUPart1] AS
    [DTUKey1], anon_3.[ID] AS [ID], anon_3.[EmpID] AS [EmpID], anon_3.[Since] AS [Since],
    anon_3.[Till] AS [Till]
FROM (SELECT [pay].[ID] AS [ID], [pay].[EmpID] AS [EmpID], [pay].[Since] AS [Since], [pay].[Till] AS
    [Till], [pay].[Amount] AS [Amount], [pay].[Run] AS [Run], [pay].[EmpID] AS [DTUPart0],
    [pay].[Since] AS [DTUPart1]
FROM [pay]) AS anon_3 JOIN (SELECT anon_4.[DTUPart0] AS [DTUKey0], anon_4.[ID] AS [DTUTarget]
FROM (SELECT [emp].[ID] AS [ID], [emp].[Code] AS [Code], [emp].[Code] AS [DTUPart0]
FROM [emp]) AS anon_4) AS anon_2 ON anon_2.[DTUTarget] = anon_3.[EmpID]) AS anon_1 ON
    anon_1.[DTUKey0] = [tDTUPay].[EmpID_Code] AND anon_1.[DTUKey1] = [tDTUPay].[Since]
WHERE [tDTUPay].[DTUIsGarbage] = 0
;SELECT @@ROWCOUNT

-- apply/lifecycle/timeline.py: Timeline.lay_out
INSERT INTO [#dtu_scratch] ([Owner], [DTUID], [Start], [Stored], [Earlier], [Own], [IsNew],
    [IsSupplied], [IsBlank], [IsGone], [DTUOld0], [DTUKey0], [DTUKey1], [Next], [IsDerived],
    [Reach], [Bound], [Final]) SELECT anon_1.[Owner], anon_1.[DTUID], anon_1.[Start],
    anon_1.[Stored], anon_1.[Earlier], anon_1.[Own], anon_1.[IsNew], anon_1.[IsSupplied],
    anon_1.[IsBlank], anon_1.[IsGone], anon_1.[DTUOld0], anon_1.[DTUKey0], anon_1.[DTUKey1],
    anon_1.[Next], anon_1.[IsDerived], anon_1.[Reach], anon_1.[Bound], anon_1.[Final]
FROM (SELECT anon_2.[Owner] AS [Owner], anon_2.[DTUID] AS [DTUID], anon_2.[Start] AS [Start],
    anon_2.[Stored] AS [Stored], anon_2.[Earlier] AS [Earlier], anon_2.[Own] AS [Own],
    anon_2.[IsNew] AS [IsNew], anon_2.[IsSupplied] AS [IsSupplied], anon_2.[IsBlank] AS [IsBlank],
    anon_2.[IsGone] AS [IsGone], anon_2.[DTUOld0] AS [DTUOld0], anon_2.[DTUKey0] AS [DTUKey0],
    anon_2.[DTUKey1] AS [DTUKey1], anon_2.[Staged] AS [Staged], anon_2.[Next] AS [Next],
    anon_2.[Reach] AS [Reach], anon_2.[Stretch] AS [Stretch], max(CASE WHEN (anon_2.[IsNew] = 0)
    THEN anon_2.[Own] END) OVER (PARTITION BY anon_2.[Owner], anon_2.[Stretch]) AS [Bound], CASE
    WHEN (anon_2.[Start] < anon_2.[Next] AND (anon_2.[Own] IS NULL OR anon_2.[Own] >=
    anon_2.[Next])) THEN DATEADD(day, -1, anon_2.[Next]) ELSE anon_2.[Own] END AS [Final], CASE WHEN
    (anon_2.[Start] < anon_2.[Next] AND (anon_2.[Own] IS NULL OR anon_2.[Own] >= anon_2.[Next]))
    THEN 1 ELSE 0 END AS [IsDerived]
FROM (SELECT anon_3.[Owner] AS [Owner], anon_3.[DTUID] AS [DTUID], anon_3.[Start] AS [Start],
    anon_3.[Stored] AS [Stored], anon_3.[Earlier] AS [Earlier], anon_3.[Own] AS [Own],
    anon_3.[IsNew] AS [IsNew], anon_3.[IsSupplied] AS [IsSupplied], anon_3.[IsBlank] AS [IsBlank],
    anon_3.[IsGone] AS [IsGone], anon_3.[DTUOld0] AS [DTUOld0], anon_3.[DTUKey0] AS [DTUKey0],
    anon_3.[DTUKey1] AS [DTUKey1], anon_3.[Staged] AS [Staged], lead(anon_3.[Start]) OVER (PARTITION
    BY anon_3.[Owner] ORDER BY anon_3.[Start]) AS [Next], max(CASE WHEN (anon_3.[IsSupplied] = 1)
    THEN anon_3.[Own] END) OVER (PARTITION BY anon_3.[Owner] ORDER BY anon_3.[Start] ROWS BETWEEN
    UNBOUNDED PRECEDING AND 1 PRECEDING) AS [Reach], sum(1 - anon_3.[IsNew]) OVER (PARTITION BY
    anon_3.[Owner] ORDER BY anon_3.[Start] ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS
    [Stretch]
FROM (SELECT [#dtu_scratch].[Owner] AS [Owner], [#dtu_scratch].[DTUID] AS [DTUID],
    [#dtu_scratch].[Start] AS [Start], [#dtu_scratch].[Stored] AS [Stored], [#dtu_scratch].[Earlier]
    AS [Earlier], [#dtu_scratch].[Own] AS [Own], [#dtu_scratch].[IsNew] AS [IsNew],
    [#dtu_scratch].[IsSupplied] AS [IsSupplied], [#dtu_scratch].[IsBlank] AS [IsBlank],
    [#dtu_scratch].[IsGone] AS [IsGone], [#dtu_scratch].[DTUOld0] AS [DTUOld0],
    [#dtu_scratch].[DTUKey0] AS [DTUKey0], [#dtu_scratch].[DTUKey1] AS [DTUKey1],
    count([#dtu_scratch].[DTUID]) OVER (PARTITION BY [#dtu_scratch].[IsNew],
    [#dtu_scratch].[DTUOld0]) AS [Staged]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[IsGone] = 0) AS anon_3
WHERE anon_3.[DTUID] IS NOT NULL OR anon_3.[Staged] = 0) AS anon_2) AS anon_1
;SELECT @@ROWCOUNT

-- apply/lifecycle/timeline.py: Timeline.warn_of_kept_ends
SELECT count(*) AS count_1
FROM [#dtu_scratch] JOIN [#dtu_scratch] ON [#dtu_scratch].[Owner] = [#dtu_scratch].[Owner] AND
    [#dtu_scratch].[IsGone] = 1 AND CASE WHEN ([#dtu_scratch].[Own] = DATEADD(day, -1,
    [#dtu_scratch].[Start]) OR [#dtu_scratch].[Own] IS NULL AND DATEADD(day, -1,
    [#dtu_scratch].[Start]) IS NULL) THEN 1 ELSE 0 END != 0
WHERE [#dtu_scratch].[IsSupplied] = 0 AND [#dtu_scratch].[IsDerived] = 0 AND ([#dtu_scratch].[Next]
    IS NULL OR CASE WHEN ([#dtu_scratch].[Own] = DATEADD(day, -1, [#dtu_scratch].[Next]) OR
    [#dtu_scratch].[Own] IS NULL AND DATEADD(day, -1, [#dtu_scratch].[Next]) IS NULL) THEN 1 ELSE 0
    END = 0)

-- apply/lifecycle/timeline.py: Timeline.move_neighbours
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUID] IS NULL AND CASE WHEN ([#dtu_scratch].[Final] = [#dtu_scratch].[Stored]
    OR [#dtu_scratch].[Final] IS NULL AND [#dtu_scratch].[Stored] IS NULL) THEN 1 ELSE 0 END = 0

-- apply/lifecycle/timeline.py: Timeline.overlays
INSERT INTO [#dtu_scratch] ([DTUID], [Final]) SELECT [#dtu_scratch].[DTUID], [#dtu_scratch].[Final]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUID] IS NOT NULL AND [#dtu_scratch].[IsNew] = 0
;SELECT @@ROWCOUNT

-- apply/lifecycle/timeline.py: Timeline.record_derived_ends
SELECT count(*) AS count_1
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[IsDerived] = 1 AND (CASE WHEN ([#dtu_scratch].[Final] =
    [#dtu_scratch].[Stored] OR [#dtu_scratch].[Final] IS NULL AND [#dtu_scratch].[Stored] IS NULL)
    THEN 1 ELSE 0 END = 0 OR CASE WHEN ([#dtu_scratch].[Own] = [#dtu_scratch].[Earlier] OR
    [#dtu_scratch].[Own] IS NULL AND [#dtu_scratch].[Earlier] IS NULL) THEN 1 ELSE 0 END = 0)

-- apply/readback.py: Readback._confirm_parents
SELECT count(*) AS count_1
FROM [tDTUEmployee] JOIN [#dtu_scratch] ON [tDTUEmployee].[DTUID] = [#dtu_scratch].[DTUID] LEFT
    OUTER JOIN (SELECT anon_2.[DTUPart0] AS [DTUKey0], anon_2.[PID] AS [DTUTarget]
FROM (SELECT [tEmployee].[PID] AS [PID], [tEmployee].[GlobalEmpCode] AS [GlobalEmpCode],
    [tEmployee].[LastName] AS [LastName], [tEmployee].[StatusEmpID] AS [StatusEmpID],
    [tEmployee].[GlobalEmpCode] AS [DTUPart0]
FROM [tEmployee]) AS anon_2) AS anon_1 ON anon_1.[DTUKey0] = [tDTUEmployee].[GlobalEmpCode]
WHERE [#dtu_scratch].[DTUWrite] = 1 AND (EXISTS (SELECT anon_1.[DTUTarget] INTERSECT SELECT
    [#dtu_scratch].[DTUValue0]))

-- apply/readback.py: Readback._compare
SELECT count(*) AS count_1, sum(CASE WHEN (anon_1.[Code] IS NULL) THEN 1 ELSE 0 END) AS sum_1
FROM [tDTUPerson] JOIN [#dtu_scratch] ON [tDTUPerson].[DTUID] = [#dtu_scratch].[DTUID] LEFT OUTER
    JOIN (SELECT [person].[ID] AS [ID], [person].[Code] AS [Code], [person].[GradeID] AS [GradeID],
    [person].[Code] AS [DTUPart0]
FROM [person]) AS anon_1 ON anon_1.[DTUPart0] = [#dtu_scratch].[DTUValue0]
WHERE [#dtu_scratch].[DTUNew] = 1

-- apply/readback.py: Readback._is_consumed
SELECT name FROM [sys].[triggers] WITH (NOLOCK) WHERE parent_id = OBJECT_ID(N'[emp]') AND
    is_disabled = 0

-- apply/readback.py: Readback._first
SELECT CASE WHEN (anon_2.first IS NULL) THEN ((CAST(N'another row' AS nvarchar(max))) COLLATE
    DATABASE_DEFAULT) ELSE ((CAST(N'line ' AS nvarchar(max))) COLLATE DATABASE_DEFAULT) +
    coalesce(((CAST(anon_2.first % 10000000000 AS nvarchar(max))) COLLATE DATABASE_DEFAULT), '') END
    AS anon_1
FROM (SELECT min([tDTUEmp].[DTURow]) AS first
FROM [tDTUEmp] JOIN [#dtu_scratch] ON [tDTUEmp].[DTUID] = [#dtu_scratch].[DTUID] LEFT OUTER JOIN
    (SELECT [emp].[id] AS [id], [emp].[code] AS [code], [emp].[name] AS [name], [emp].[code] AS
    [DTUPart0]
FROM [emp]) AS anon_3 ON anon_3.[DTUPart0] = [#dtu_scratch].[DTUValue0]
WHERE [#dtu_scratch].[DTUNew] = 1 AND ([#dtu_scratch].[DTUNew] = 1 AND [tDTUEmp].[name] IS NOT NULL
    OR [#dtu_scratch].[DTUDiffers1] = 1) AND CASE WHEN (((CAST([#dtu_scratch].[DTUValue1] AS
    nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) = ((CAST(anon_3.[name] AS nvarchar(max))
    + N'|') COLLATE Latin1_General_100_BIN2) OR ((CAST([#dtu_scratch].[DTUValue1] AS nvarchar(max))
    + N'|') COLLATE Latin1_General_100_BIN2) IS NULL AND ((CAST(anon_3.[name] AS nvarchar(max)) +
    N'|') COLLATE Latin1_General_100_BIN2) IS NULL) THEN 1 ELSE 0 END = 0) AS anon_2

-- apply/unique_indexes.py: Uniqueness.order_waves
UPDATE [#dtu_scratch] SET [DTUWave]=0 WHERE CASE WHEN ([#dtu_scratch].[DTUWave] = 0) THEN 1 ELSE 0
    END = 0
;SELECT @@ROWCOUNT

-- apply/unique_indexes.py: Uniqueness.order_waves
SELECT [#dtu_scratch].[DTUID] AS k0, [#dtu_scratch_1].[DTUID] AS k1, [#dtu_scratch_1].[DTUWave] AS
    k2
FROM [#dtu_scratch] JOIN (SELECT [emp].[id] AS [id], [emp].[code] AS [code], [emp].[name] AS [name],
    [emp].[pay] AS [pay], [emp].[team] AS [team], [emp].[land] AS [land]
FROM [emp]) AS anon_1 ON [#dtu_scratch].[DTUValue1] = anon_1.[name] LEFT OUTER JOIN [#dtu_scratch]
    AS [#dtu_scratch_1] ON [#dtu_scratch_1].[DTUNew] = 0 AND anon_1.[id] =
    [#dtu_scratch_1].[DTUOld0] AND [#dtu_scratch_1].[DTUDiffers1] = 1
WHERE [#dtu_scratch].[DTUWrite] = 1 AND ([#dtu_scratch].[DTUNew] = 1 OR [#dtu_scratch].[DTUDiffers1]
    = 1) AND [#dtu_scratch].[DTUValue1] IS NOT NULL AND ([#dtu_scratch_1].[DTUID] IS NULL OR
    [#dtu_scratch_1].[DTUID] != [#dtu_scratch].[DTUID])

-- apply/unique_indexes.py: Uniqueness.order_waves
CREATE TABLE #dtu_scratch (c0 nvarchar(max) NULL)

-- apply/unique_indexes.py: Uniqueness.order_waves
UPDATE [#dtu_scratch] SET [DTUWave]=[#dtu_scratch].[Wave] FROM [#dtu_scratch], [#dtu_scratch] WHERE
    [#dtu_scratch].[Id] = [#dtu_scratch].[DTUID]
;SELECT @@ROWCOUNT

-- apply/upsert.py: UpsertPass._reject
DELETE FROM [#dtu_scratch] WHERE [#dtu_scratch].[DTUID] IN (SELECT [tzDTUProblem].[WorkRow]
FROM [tzDTUProblem]
WHERE [tzDTUProblem].[RunID] = 1 AND [tzDTUProblem].[StepID] = N'transaction_all' AND
    [tzDTUProblem].[Batch] = 11)
;SELECT @@ROWCOUNT

-- apply/upsert.py: UpsertPass._count_kept
SELECT sum(CASE WHEN ([#dtu_scratch].[DTUDiffers0] = -1) THEN 1 ELSE 0 END) AS sum_1, sum(CASE WHEN
    ([#dtu_scratch].[DTUDiffers1] = -1) THEN 1 ELSE 0 END) AS sum_2, sum(CASE WHEN
    ([#dtu_scratch].[DTUDiffers2] = -1) THEN 1 ELSE 0 END) AS sum_3, sum(CASE WHEN
    ([#dtu_scratch].[DTUDiffers3] = -1) THEN 1 ELSE 0 END) AS sum_4, sum(CASE WHEN
    ([#dtu_scratch].[DTUDiffers4] = -1) THEN 1 ELSE 0 END) AS sum_5
FROM [#dtu_scratch]

-- apply/upsert.py: UpsertPass._lock_ahead_of_triggers
SELECT count(*) AS count_1
FROM (SELECT 1 AS one
FROM [item] WITH (UPDLOCK, ROWLOCK), [#dtu_scratch]
WHERE [item].[code] = [#dtu_scratch].[DTUOld0] AND [item].[code] = [#dtu_scratch].[DTUValue0] AND
    [#dtu_scratch].[DTUNew] != 1 AND [#dtu_scratch].[DTUWrite] = 1) AS anon_1

-- apply/upsert.py: UpsertPass._require_new
SELECT count(*) AS count_1
FROM [#dtu_scratch] JOIN (SELECT [item].[code] AS [code], [item].[v] AS [v], [item].[code] AS
    [DTUPart0]
FROM [item]) AS anon_1 ON anon_1.[DTUPart0] = [#dtu_scratch].[DTUValue0]
WHERE [#dtu_scratch].[DTUNew] = 1

-- apply/upsert.py: UpsertPass._write_all
SELECT DISTINCT [#dtu_scratch].[DTUWave]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUNew] = 1 AND [#dtu_scratch].[DTUWave] IS NOT NULL

-- apply/upsert.py: UpsertPass._writing
SELECT sum(CASE WHEN ([#dtu_scratch].[DTUNew] = 1) THEN 1 ELSE 0 END) AS sum_1, sum(CASE WHEN
    ([#dtu_scratch].[DTUWrite] = 1 AND [#dtu_scratch].[DTUNew] != 1) THEN 1 ELSE 0 END) AS sum_2
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUWave] BETWEEN 0 AND 0

-- apply/upsert.py: UpsertPass._writing
SELECT max([#dtu_scratch].[DTUDiffers0]) AS max_1, max([#dtu_scratch].[DTUDiffers1]) AS max_2,
    max([#dtu_scratch].[DTUDiffers2]) AS max_3, max([#dtu_scratch].[DTUDiffers3]) AS max_4
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUWrite] = 1 AND [#dtu_scratch].[DTUNew] != 1 AND [#dtu_scratch].[DTUWave]
    BETWEEN 0 AND 0

-- apply/writer.py: ChangeRecorder.add
INSERT INTO [tzDTUHistory_item] ([DTUSet], [DTUSide], [DTURow], [K0], [V0], [V1], [V2], [V3]) SELECT
    1 AS [DTUSet], 1 AS [DTUSide], anon_1.[DTURow] AS [DTURow], [item].[Code] AS [K0], [item].[Code]
    AS [V0], [item].[Name] AS [V1], [item].[Hired] AS [V2], [item].[Pay] AS [V3]
FROM [#dtu_scratch] JOIN [item] ON (EXISTS (SELECT [item].[Code] INTERSECT SELECT
    [#dtu_scratch].[DTUKey0])) LEFT OUTER JOIN (SELECT ((CAST([#dtu_scratch].[DTUKey0] AS
    nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) AS [DTUKey0], [#dtu_scratch].[DTURow] AS
    [DTURow]
FROM [#dtu_scratch]) AS anon_1 ON (EXISTS (SELECT ((CAST([item].[Code] AS nvarchar(max)) + N'|')
    COLLATE Latin1_General_100_BIN2) INTERSECT SELECT anon_1.[DTUKey0]))
;SELECT @@ROWCOUNT

-- apply/writer.py: ChangeRecorder._copy_stored
UPDATE [tzDTUHistory_person] SET [V4]=[person].[Memo] FROM [tzDTUHistory_person], [person],
    [tzDTUHistory_person] AS [tzDTUHistory_person_1] WHERE [tzDTUHistory_person].[DTUSet] IN (1) AND
    [tzDTUHistory_person].[DTUSide] = 1 AND [tzDTUHistory_person].[K0] = [person].[ID] AND CASE WHEN
    (((CAST([person].[Memo] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) =
    ((CAST([tzDTUHistory_person].[V4] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) OR
    ((CAST([person].[Memo] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS NULL AND
    ((CAST([tzDTUHistory_person].[V4] AS nvarchar(max)) + N'|') COLLATE Latin1_General_100_BIN2) IS
    NULL) THEN 1 ELSE 0 END = 0 AND [tzDTUHistory_person_1].[DTUSet] = 1 AND
    [tzDTUHistory_person_1].[DTUSide] = 1 AND [tzDTUHistory_person].[K0] =
    [tzDTUHistory_person_1].[K0]
;SELECT @@ROWCOUNT

-- apply/writer.py: ChangeWriter.insert
INSERT INTO [item] ([Code], [Name], [Hired], [Pay]) OUTPUT inserted.[Code] INTO [#dtu_scratch]
    ([DTUKey0]) SELECT [#dtu_scratch].[DTUValue0], [#dtu_scratch].[DTUValue1],
    [#dtu_scratch].[DTUValue2], [#dtu_scratch].[DTUValue3]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUNew] = 1 AND [#dtu_scratch].[DTUWave] BETWEEN 0 AND 0 ORDER BY
    [#dtu_scratch].[DTURow]
;SELECT @@ROWCOUNT

-- apply/writer.py: ChangeWriter._origins
INSERT INTO [#dtu_scratch] ([DTUKey0], [DTURow]) SELECT [#dtu_scratch].[DTUValue0],
    [#dtu_scratch].[DTURow]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUNew] = 1 AND [#dtu_scratch].[DTUWave] BETWEEN 0 AND 0
;SELECT @@ROWCOUNT

-- apply/writer.py: ChangeWriter._insert_blindly
INSERT INTO [item] ([K], [V]) SELECT [#dtu_scratch].[DTUValue0], [#dtu_scratch].[DTUValue1]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUNew] = 1 AND [#dtu_scratch].[DTUWave] BETWEEN 0 AND 0 ORDER BY
    [#dtu_scratch].[DTURow]
;SELECT @@ROWCOUNT

-- apply/writer.py: ChangeWriter.update
UPDATE [person] SET [Name]=CASE WHEN ([#dtu_scratch].[DTUDiffers1] = 1) THEN
    [#dtu_scratch].[DTUValue1] ELSE [person].[Name] END FROM [person], [#dtu_scratch] WHERE
    [person].[ID] = [#dtu_scratch].[DTUOld0] AND [person].[Code] = [#dtu_scratch].[DTUValue0] AND
    [#dtu_scratch].[DTUNew] != 1 AND [#dtu_scratch].[DTUWrite] = 1 AND [#dtu_scratch].[DTUWave]
    BETWEEN 0 AND 0
;SELECT @@ROWCOUNT

-- apply/writer.py: ChangeWriter.delete
DELETE FROM [tSlotPosRelation] WHERE NOT (EXISTS (SELECT *
FROM [#dtu_scratch] AS [#dtu_scratch_1]
WHERE [#dtu_scratch_1].[Slot] = [tSlotPosRelation].[SlotID] AND [#dtu_scratch_1].[Hierarchy] =
    [tSlotPosRelation].[PosHierID])) AND [tSlotPosRelation].[ParentSlotID] IS NOT NULL AND NOT
    (EXISTS (SELECT *
FROM [#dtu_scratch] AS [#dtu_scratch_1]
WHERE [#dtu_scratch_1].[Slot] = [tSlotPosRelation].[SlotID] AND [#dtu_scratch_1].[Hierarchy] =
    [tSlotPosRelation].[PosHierID]))
;SELECT @@ROWCOUNT

-- apply/writer.py: TrialWriter.insert
INSERT INTO [item] ([code], [v]) SELECT [#dtu_scratch].[DTUValue0], [#dtu_scratch].[DTUValue1]
FROM [#dtu_scratch]
WHERE [#dtu_scratch].[DTUNew] = 1 AND [#dtu_scratch].[DTUWave] BETWEEN 0 AND 0 AND
    [#dtu_scratch].[DTUID] BETWEEN 0 AND (-1) ORDER BY [#dtu_scratch].[DTURow]
;SELECT @@ROWCOUNT

-- apply/writer.py: TrialWriter.update
UPDATE [item] SET [v]=CASE WHEN ([#dtu_scratch].[DTUDiffers1] = 1) THEN [#dtu_scratch].[DTUValue1]
    ELSE [item].[v] END FROM [item], [#dtu_scratch] WHERE [item].[id] = [#dtu_scratch].[DTUOld0] AND
    [#dtu_scratch].[DTUNew] != 1 AND [#dtu_scratch].[DTUWrite] = 1 AND [#dtu_scratch].[DTUWave]
    BETWEEN 0 AND 0 AND [#dtu_scratch].[DTUID] BETWEEN 0 AND (-1)
;SELECT @@ROWCOUNT

