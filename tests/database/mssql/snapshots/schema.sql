-- journal
CREATE TABLE [tzDTUJournal] ([FormatVersion] bigint, [LastRunID] bigint)

-- journal
ALTER TABLE [tzDTUJournal] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTULease] ([Name] nvarchar(250) NOT NULL, [RunID] bigint, PRIMARY KEY ([Name]) WITH
    (ALLOW_PAGE_LOCKS = OFF))

-- journal
ALTER TABLE [tzDTULease] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUWorkTable] ([Name] nvarchar(250) NOT NULL, [Shape] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [RunID] bigint, [RowsHeld] bigint, [CopyOf] nvarchar(250), [RowsInTarget]
    bigint, [Steps] nvarchar(max) COLLATE DATABASE_DEFAULT, PRIMARY KEY ([Name]) WITH
    (ALLOW_PAGE_LOCKS = OFF))

-- journal
ALTER TABLE [tzDTUWorkTable] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUCapture] ([CaptureID] bigint NOT NULL, [Job] nvarchar(250), [Milestone]
    nvarchar(250), [Source] nvarchar(250), [IsCurrent] bigint, [IsSelective] bigint, [Fingerprint]
    nvarchar(250), [RowsFound] nvarchar(max) COLLATE DATABASE_DEFAULT, [RowsLeft] nvarchar(max)
    COLLATE DATABASE_DEFAULT, [Watermark] nvarchar(max) COLLATE DATABASE_DEFAULT, [ComparedAll]
    datetime2(7), PRIMARY KEY ([CaptureID]) WITH (ALLOW_PAGE_LOCKS = OFF))

-- journal
CREATE INDEX [ix_tzDTUCapture_Source] ON [tzDTUCapture] ([Job], [Milestone], [Source]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUCapture] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUCaptureHashes] ([CaptureID] bigint, [WereApplied] bigint, [Hashes] nvarchar(max)
    COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUCaptureHashes_CaptureID] ON [tzDTUCaptureHashes] ([CaptureID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUCaptureHashes] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUReplaced] ([Job] nvarchar(250), [Staging] nvarchar(250), [ValueTable]
    nvarchar(250), [Layout] nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUReplaced_Job] ON [tzDTUReplaced] ([Job]) WITH (ALLOW_PAGE_LOCKS =
    OFF)

-- journal
ALTER TABLE [tzDTUReplaced] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUNumber] ([Job] nvarchar(128), [Milestone] nvarchar(128), [Target] nvarchar(128),
    [Field] nvarchar(250), [Source] nvarchar(250), [LegacyKey] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [Number] bigint, [Assigned] nvarchar(250), [FormerRow] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [RunID] bigint)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUNumber_Target] ON [tzDTUNumber] ([Job], [Milestone], [Target]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUNumber] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUMerge] ([Job] nvarchar(128), [Milestone] nvarchar(128), [Target] nvarchar(128),
    [Merged] nvarchar(max) COLLATE DATABASE_DEFAULT, [Survivor] nvarchar(max) COLLATE
    DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUMerge_Target] ON [tzDTUMerge] ([Job], [Milestone], [Target]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUMerge] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUExport] ([Job] nvarchar(128), [Milestone] nvarchar(128), [Target] nvarchar(128),
    [RunID] bigint, [Place] bigint, [KeyFields] nvarchar(max) COLLATE DATABASE_DEFAULT, [Files]
    nvarchar(max) COLLATE DATABASE_DEFAULT, [RowsWritten] bigint, [Written] datetime2(7), [Loaded]
    nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUExport_Target] ON [tzDTUExport] ([Job], [Milestone], [Target]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUExport] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTULoaded] ([Job] nvarchar(128), [Milestone] nvarchar(128), [Target] nvarchar(128),
    [RowKey] nvarchar(max) COLLATE DATABASE_DEFAULT, [Checksum] nvarchar(250), [Source]
    nvarchar(250), [LegacyKey] nvarchar(max) COLLATE DATABASE_DEFAULT, [Links] nvarchar(max) COLLATE
    DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTULoaded_Target] ON [tzDTULoaded] ([Job], [Milestone], [Target]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTULoaded] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUFile] ([RunID] bigint, [StepID] nvarchar(250), [Source] nvarchar(250), [FirstRow]
    bigint, [Path] nvarchar(max) COLLATE DATABASE_DEFAULT, [Bytes] bigint, [Modified] datetime2(7),
    [Checksum] nvarchar(250), [RowsRead] bigint, [MissingFields] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [ArchivedAs] nvarchar(max) COLLATE DATABASE_DEFAULT, [Spelling] nvarchar(max)
    COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUFile_StepID] ON [tzDTUFile] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUFile] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUPartition] ([RunID] bigint, [StepID] nvarchar(250), [Place] bigint, [Files]
    nvarchar(max) COLLATE DATABASE_DEFAULT, [Checksum] nvarchar(250))

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUPartition_StepID] ON [tzDTUPartition] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUPartition] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUProblem] ([RunID] bigint, [StepID] nvarchar(250), [Batch] bigint, [Severity]
    nvarchar(250), [WorkTable] nvarchar(250), [WorkRow] bigint, [DTURow] bigint, [Path]
    nvarchar(max) COLLATE DATABASE_DEFAULT, [Field] nvarchar(max) COLLATE DATABASE_DEFAULT, [Value]
    nvarchar(max) COLLATE DATABASE_DEFAULT, [Reason] nvarchar(max) COLLATE DATABASE_DEFAULT,
    [Message] nvarchar(max) COLLATE DATABASE_DEFAULT, [Unresolved] bigint, [Record] nvarchar(max)
    COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUProblem_Batch] ON [tzDTUProblem] ([RunID], [StepID], [Batch]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUProblem] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTURejectedRow] ([RunID] bigint, [StepID] nvarchar(250), [DTURow] bigint, [Cells]
    nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTURejectedRow_StepID] ON [tzDTURejectedRow] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTURejectedRow] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUAuditPreStagingData] ([RunID] bigint, [StepID] nvarchar(250), [Source]
    nvarchar(250), [FirstRow] bigint, [RowsRead] bigint, [Rejected] bigint, [Skipped] bigint,
    [FromWatermark] bigint, [CaptureID] bigint)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUAuditPreStagingData_StepID] ON [tzDTUAuditPreStagingData] ([RunID],
    [StepID]) WITH (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUAuditPreStagingData] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUAuditStagingData] ([RunID] bigint, [StepID] nvarchar(250), [Staging]
    nvarchar(250), [WorkTable] nvarchar(250), [Applied] bigint, [RowsRead] bigint, [Staged] bigint,
    [LeftOut] bigint, [Rejected] bigint, [Inserted] bigint, [Updated] bigint, [Unchanged] bigint,
    [Skipped] bigint, [Superseded] bigint, [Deleted] bigint, [Kept] bigint)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUAuditStagingData_StepID] ON [tzDTUAuditStagingData] ([RunID],
    [StepID]) WITH (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUAuditStagingData] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUFlow] ([RunID] bigint, [StepID] nvarchar(250), [Target] nvarchar(250), [Source]
    nvarchar(250), [Stage] nvarchar(250), [RowsCounted] bigint)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUFlow_StepID] ON [tzDTUFlow] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUFlow] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUTotal] ([RunID] bigint, [StepID] nvarchar(250), [Target] nvarchar(250), [Field]
    nvarchar(250), [Stage] nvarchar(250), [GroupedBy] nvarchar(max) COLLATE DATABASE_DEFAULT,
    [Amount] nvarchar(250))

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUTotal_StepID] ON [tzDTUTotal] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUTotal] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUResult] ([RunID] bigint, [StepID] nvarchar(250), [Name] nvarchar(250), [Level]
    nvarchar(250), [RowsFound] bigint, [Header] nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUResult_StepID] ON [tzDTUResult] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUResult] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUResultRow] ([RunID] bigint, [StepID] nvarchar(250), [Name] nvarchar(250), [Place]
    bigint, [Cells] nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUResultRow_StepID] ON [tzDTUResultRow] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUResultRow] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUAuditTableData] ([RunID] bigint, [StepID] nvarchar(250), [TableName]
    nvarchar(250), [Cause] nvarchar(250), [Attempt] bigint, [Inserted] bigint, [Updated] bigint,
    [Deleted] bigint)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUAuditTableData_StepID] ON [tzDTUAuditTableData] ([RunID], [StepID])
    WITH (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUAuditTableData] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUChangeSet] ([RunID] bigint, [StepID] nvarchar(250), [SetID] bigint, [Place]
    bigint, [Action] nvarchar(250), [HistoryTable] nvarchar(250), [Layout] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [RowsChanged] bigint, [IsWhole] bigint, [FiredTriggers] bigint, [Erased]
    bigint)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUChangeSet_StepID] ON [tzDTUChangeSet] ([RunID], [StepID]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUChangeSet] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUExportRow] ([RunID] bigint, [Target] nvarchar(250), [Place] bigint, [Operation]
    nvarchar(250), [RowKey] nvarchar(max) COLLATE DATABASE_DEFAULT, [Checksum] nvarchar(250),
    [Source] nvarchar(250), [LegacyKey] nvarchar(max) COLLATE DATABASE_DEFAULT, [Links]
    nvarchar(max) COLLATE DATABASE_DEFAULT, [Lender] nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUExportRow_Target] ON [tzDTUExportRow] ([RunID], [Target]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUExportRow] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUView] ([RunID] bigint, [Datasource] nvarchar(250), [Name] nvarchar(250),
    [Fingerprint] nvarchar(250), [Definition] nvarchar(max) COLLATE DATABASE_DEFAULT, [Stored]
    nvarchar(250))

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUView_Name] ON [tzDTUView] ([RunID], [Name]) WITH (ALLOW_PAGE_LOCKS =
    OFF)

-- journal
ALTER TABLE [tzDTUView] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUStep] ([RunID] bigint NOT NULL, [StepID] nvarchar(250) NOT NULL, [Place] bigint,
    [State] nvarchar(250), [Attempt] bigint, [InDoubt] bigint, [AttemptInDoubt] bigint,
    [Acknowledged] bigint, [Fingerprint] nvarchar(250), [MadeFrom] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [Started] datetime2(7), [Seconds] float, [ReadSeconds] float, [ConvertSeconds]
    float, [WriteSeconds] float, [Progress] nvarchar(max) COLLATE DATABASE_DEFAULT, [RowsAffected]
    bigint, [RowsSkipped] bigint, [Statements] nvarchar(max) COLLATE DATABASE_DEFAULT, [Note]
    nvarchar(max) COLLATE DATABASE_DEFAULT, [Answer] nvarchar(250), [AnsweredBy] nvarchar(max)
    COLLATE DATABASE_DEFAULT, PRIMARY KEY ([RunID], [StepID]) WITH (ALLOW_PAGE_LOCKS = OFF))

-- journal
ALTER TABLE [tzDTUStep] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTULog] ([RunID] bigint NOT NULL, [Job] nvarchar(250), [JobNumber] bigint,
    [Milestone] nvarchar(250), [Language] bigint, [Origin] nvarchar(max) COLLATE DATABASE_DEFAULT,
    [Request] nvarchar(max) COLLATE DATABASE_DEFAULT, [Started] datetime2(7), [Heartbeat]
    datetime2(7), [Ended] datetime2(7), [Outcome] nvarchar(250), [Error] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [Attended] bigint, [Abandoned] bigint, [TakenOverBy] bigint, [ChangedData]
    bigint, [Undone] nvarchar(max) COLLATE DATABASE_DEFAULT, PRIMARY KEY ([RunID]) WITH
    (ALLOW_PAGE_LOCKS = OFF))

-- journal
ALTER TABLE [tzDTULog] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUPreview] ([RunID] bigint NOT NULL, [Job] nvarchar(250), [Milestone]
    nvarchar(250), [Origin] nvarchar(max) COLLATE DATABASE_DEFAULT, [Request] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [Started] datetime2(7), [Ended] datetime2(7), [Outcome] nvarchar(250), [Error]
    nvarchar(max) COLLATE DATABASE_DEFAULT, [StopsBefore] nvarchar(250), [Stop] nvarchar(max)
    COLLATE DATABASE_DEFAULT, [IsForApproval] bigint, [Counts] nvarchar(max) COLLATE
    DATABASE_DEFAULT, [Digest] nvarchar(max) COLLATE DATABASE_DEFAULT, PRIMARY KEY ([RunID]) WITH
    (ALLOW_PAGE_LOCKS = OFF))

-- journal
CREATE INDEX [ix_tzDTUPreview_Job] ON [tzDTUPreview] ([Job]) WITH (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUPreview] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUPreviewRecord] ([RunID] bigint, [Place] bigint, [DTURow] bigint, [Fate]
    nvarchar(250), [TableName] nvarchar(250), [Content] nvarchar(max) COLLATE DATABASE_DEFAULT,
    [Shown] nvarchar(max) COLLATE DATABASE_DEFAULT)

-- journal
CREATE CLUSTERED INDEX [ix_tzDTUPreviewRecord_Place] ON [tzDTUPreviewRecord] ([RunID], [Place]) WITH
    (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUPreviewRecord] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUStoredFile] ([FileID] bigint NOT NULL, [Job] nvarchar(250), [Milestone]
    nvarchar(250), [Kind] nvarchar(250), [Source] nvarchar(250), [Name] nvarchar(250), [StepID]
    nvarchar(250), [RunID] bigint, [IsWhole] bigint, [Bytes] bigint, [Chunks] bigint, [Stored]
    datetime2(7), [StoredBy] nvarchar(max) COLLATE DATABASE_DEFAULT, PRIMARY KEY ([FileID]) WITH
    (ALLOW_PAGE_LOCKS = OFF))

-- journal
CREATE INDEX [ix_tzDTUStoredFile_Job] ON [tzDTUStoredFile] ([Job]) WITH (ALLOW_PAGE_LOCKS = OFF)

-- journal
ALTER TABLE [tzDTUStoredFile] SET (LOCK_ESCALATION = DISABLE)

-- journal
CREATE TABLE [tzDTUStoredChunk] ([FileID] bigint NOT NULL, [Place] bigint NOT NULL, [Content]
    nvarchar(max) COLLATE DATABASE_DEFAULT, PRIMARY KEY ([FileID], [Place]) WITH (ALLOW_PAGE_LOCKS =
    OFF))

-- journal
ALTER TABLE [tzDTUStoredChunk] SET (LOCK_ESCALATION = DISABLE)

-- journal
SELECT [tzDTUCapture].[CaptureID] AS [CaptureID], [tzDTUCapture].[Job] AS [Job],
    [tzDTUCapture].[Milestone] AS [Milestone], [tzDTUCapture].[Source] AS [Source],
    [tzDTUCapture].[IsCurrent] AS [IsCurrent], [tzDTUCapture].[IsSelective] AS [IsSelective],
    [tzDTUCapture].[Fingerprint] AS [Fingerprint], [tzDTUCapture].[RowsFound] AS [RowsFound],
    [tzDTUCapture].[RowsLeft] AS [RowsLeft], [tzDTUCapture].[Watermark] AS [Watermark],
    [tzDTUCapture].[ComparedAll] AS [ComparedAll]
FROM [tzDTUCapture] WITH (FORCESEEK)
WHERE [tzDTUCapture].[Job] = N'job'

