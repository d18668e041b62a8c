"""The journal's tables. A change to them needs a new format version and a migration."""

from dataclasses import dataclass

from airflow_dtu.definition.types import INTEGER, TEXT, FieldType, Kind

FORMAT_VERSION = 2

NAME = FieldType(Kind.TEXT, length=250)
MOMENT = FieldType(Kind.DATETIME)
SECONDS = FieldType(Kind.FLOAT)


@dataclass(frozen=True)
class TableSpec:
    """A table of the journal."""

    name: str
    columns: dict[str, FieldType]
    key: tuple[str, ...] = ()
    index: tuple[str, ...] = ()


def _counts(*names: str) -> dict[str, FieldType]:
    return dict.fromkeys(names, INTEGER)


_OF_STEP = {"RunID": INTEGER, "StepID": NAME}

FORMAT = TableSpec("tzDTUJournal", _counts("FormatVersion", "LastRunID"))

LOG = TableSpec(
    "tzDTULog",
    {
        "RunID": INTEGER,
        "Job": NAME,
        "JobNumber": INTEGER,
        "Milestone": NAME,
        "Language": INTEGER,
        "Origin": TEXT,  # the DAG run, or the command line
        "Request": TEXT,  # JSON: variables, files, who asked, and so on
        "Started": MOMENT,  # all times are UTC
        "Heartbeat": MOMENT,
        "Ended": MOMENT,
        "Outcome": NAME,
        "Error": TEXT,
        "Attended": INTEGER,  # 1 while one process drives the run from start to end
        "Abandoned": INTEGER,
        "TakenOverBy": INTEGER,
        "ChangedData": INTEGER,
        "Undone": TEXT,  # when, and by whom
    },
    key=("RunID",),
)

STEP = TableSpec(
    "tzDTUStep",
    {
        **_OF_STEP,
        "Place": INTEGER,
        "State": NAME,
        "Attempt": INTEGER,
        "InDoubt": INTEGER,  # 1 while it is unknown whether the step took effect
        "AttemptInDoubt": INTEGER,  # its counts are on record, but its commit may have failed
        "Acknowledged": INTEGER,  # 1 once Airflow is known to have seen it succeed
        "Fingerprint": NAME,
        "MadeFrom": TEXT,  # JSON: a digest of each thing that its result depends on
        "Started": MOMENT,
        "Seconds": SECONDS,
        "ReadSeconds": SECONDS,  # these three can overlap
        "ConvertSeconds": SECONDS,
        "WriteSeconds": SECONDS,
        "Progress": TEXT,  # JSON, while a step with `commit_every` has committed in part
        "RowsAffected": INTEGER,
        "RowsSkipped": INTEGER,
        "Statements": TEXT,
        "Note": TEXT,  # the error, the question, or the reason for a skip
        "Answer": NAME,
        "AnsweredBy": TEXT,
    },
    key=("RunID", "StepID"),
)

LEASE = TableSpec("tzDTULease", {"Name": NAME, "RunID": INTEGER}, key=("Name",))

WORK_TABLE = TableSpec(
    "tzDTUWorkTable",
    {
        "Name": NAME,
        "Shape": TEXT,
        "RunID": INTEGER,
        "RowsHeld": INTEGER,
        "CopyOf": NAME,
        "RowsInTarget": INTEGER,
        "Steps": TEXT,
    },
    key=("Name",),
)

FILE = TableSpec(
    "tzDTUFile",
    {
        **_OF_STEP,
        "Source": NAME,
        "FirstRow": INTEGER,  # DTURow minus this is the line
        "Path": TEXT,
        "Bytes": INTEGER,
        "Modified": MOMENT,
        "Checksum": NAME,
        "RowsRead": INTEGER,
        "MissingFields": TEXT,
        "ArchivedAs": TEXT,
        "Spelling": TEXT,  # JSON: its fields, and how its numbers and dates are written
    },
    index=("RunID", "StepID"),
)

PROBLEM = TableSpec(
    "tzDTUProblem",
    {
        **_OF_STEP,
        "Batch": INTEGER,
        "Severity": NAME,
        "WorkTable": NAME,
        "WorkRow": INTEGER,
        "DTURow": INTEGER,
        "Path": TEXT,  # only for a problem of a whole file
        "Field": TEXT,
        "Value": TEXT,
        "Reason": TEXT,  # the same for all rows with this problem
        "Message": TEXT,  # the reason for this row, where it says more
        "Unresolved": INTEGER,  # 1 for the warning of a lookup that found nothing
        "Record": TEXT,  # the row's key, as people read it
    },
    index=("RunID", "StepID", "Batch"),
)

REJECTED_ROW = TableSpec(
    "tzDTURejectedRow",
    {**_OF_STEP, "DTURow": INTEGER, "Cells": TEXT},  # a JSON list; a row may be here twice
    index=("RunID", "StepID"),
)

SOURCE_AUDIT = TableSpec(
    "tzDTUAuditPreStagingData",
    {
        **_OF_STEP,
        "Source": NAME,
        **_counts("FirstRow", "RowsRead", "Rejected"),
        "Skipped": INTEGER,  # of the rows read, those that are as last applied
        "FromWatermark": INTEGER,  # 1 if older rows were not read
        "CaptureID": INTEGER,
    },
    index=("RunID", "StepID"),
)

IN_PART = 2
STAGING_AUDIT = TableSpec(
    "tzDTUAuditStagingData",
    {
        **_OF_STEP,
        "Staging": NAME,
        "WorkTable": NAME,
        "Applied": INTEGER,  # 1, or IN_PART: then Rejected is without this table's own
        **_counts("RowsRead", "Staged", "LeftOut", "Rejected"),
        **_counts("Inserted", "Updated", "Unchanged", "Skipped", "Superseded", "Deleted"),
        "Kept": INTEGER,  # not rows, but stored values that an empty one has left alone
    },
    index=("RunID", "StepID"),
)

TABLE_AUDIT = TableSpec(
    "tzDTUAuditTableData",
    {
        **_OF_STEP,
        "TableName": NAME,
        "Cause": NAME,
        **_counts("Attempt", "Inserted", "Updated", "Deleted"),
    },
    index=("RunID", "StepID"),
)

CHANGE_SET = TableSpec(
    "tzDTUChangeSet",
    {
        **_OF_STEP,
        "SetID": INTEGER,  # DTUSet of its rows in the history table
        "Place": INTEGER,
        "Action": NAME,
        "HistoryTable": NAME,
        "Layout": TEXT,  # JSON: the base table, and what the history table's columns stand for
        **_counts("RowsChanged", "IsWhole", "FiredTriggers"),
        "Erased": INTEGER,  # of the rows changed, those that `dtu forget` has taken out
    },
    index=("RunID", "StepID"),
)

VIEW = TableSpec(
    "tzDTUView",
    {
        "RunID": INTEGER,
        "Datasource": NAME,
        "Name": NAME,
        "Fingerprint": NAME,
        "Definition": TEXT,
        "Stored": NAME,  # a digest of the definition as the database gives it back
    },
    index=("RunID", "Name"),
)

FLOW = TableSpec(
    "tzDTUFlow",
    {**_OF_STEP, "Target": NAME, "Source": NAME, "Stage": NAME, "RowsCounted": INTEGER},
    index=("RunID", "StepID"),
)

RESULT = TableSpec(
    "tzDTUResult",
    {**_OF_STEP, "Name": NAME, "Level": NAME, "RowsFound": INTEGER, "Header": TEXT},
    index=("RunID", "StepID"),
)

RESULT_ROW = TableSpec(
    "tzDTUResultRow",
    {**_OF_STEP, "Name": NAME, "Place": INTEGER, "Cells": TEXT},  # a JSON list
    index=("RunID", "StepID"),
)

PARTITION = TableSpec(
    "tzDTUPartition",
    {
        **_OF_STEP,  # the step that made the partitions
        "Place": INTEGER,
        "Files": TEXT,  # JSON: the path of each, by its number within the source
        "Checksum": NAME,  # of the whole input, where each partition reads all of it
    },
    index=("RunID", "StepID"),
)
CAPTURE = TableSpec(
    "tzDTUCapture",
    {
        "CaptureID": INTEGER,
        "Job": NAME,
        "Milestone": NAME,
        "Source": NAME,
        "IsCurrent": INTEGER,  # 0 from the import until rows of it are committed
        "IsSelective": INTEGER,  # 1 if the import went by an earlier capture
        "Fingerprint": NAME,  # of the mapping; NULL if that was edited during the run
        "RowsFound": TEXT,  # JSON: by staging table, the rows of its base table at the import
        "RowsLeft": TEXT,  # the same, with those that the run has inserted
        "Watermark": TEXT,  # the name of its Python type, a space, and its text
        "ComparedAll": MOMENT,  # the start of the last run that compared every row
    },
    key=("CaptureID",),
    index=("Job", "Milestone", "Source"),
)
CAPTURE_HASHES = TableSpec(
    "tzDTUCaptureHashes",
    # Base64 of 64-bit hashes, lowest byte first: of rows that were skipped, or were applied.
    {"CaptureID": INTEGER, "WereApplied": INTEGER, "Hashes": TEXT},
    index=("CaptureID",),
)

REPLACED = TableSpec(
    "tzDTUReplaced",
    # The tables that hold what `absent` and `periods` have replaced. Layout is as for a change set.
    {"Job": NAME, "Staging": NAME, "ValueTable": NAME, "Layout": TEXT},
    index=("Job",),
)

TOTAL = TableSpec(
    "tzDTUTotal",
    {
        **_OF_STEP,
        **dict.fromkeys(("Target", "Field", "Stage"), NAME),
        "GroupedBy": TEXT,  # the values of `by`, such as a currency
        "Amount": NAME,  # exact, whatever digits the database's numbers have
    },
    index=("RunID", "StepID"),
)

_OF_TARGET = dict.fromkeys(("Job", "Milestone", "Target"), FieldType(Kind.TEXT, length=128))
_OF_LEGACY_ROW = {"Source": NAME, "LegacyKey": TEXT}

NUMBER = TableSpec(
    "tzDTUNumber",
    # A number whose row has taken over a duplicate's keeps its place here, without a source.
    {
        **_OF_TARGET,
        "Field": NAME,
        **_OF_LEGACY_ROW,
        "Number": INTEGER,
        "Assigned": NAME,
        "FormerRow": TEXT,  # the duplicate that had the number first
        "RunID": INTEGER,
    },
    index=tuple(_OF_TARGET),
)
EXPORT = TableSpec(
    "tzDTUExport",
    {
        **_OF_TARGET,
        "RunID": INTEGER,
        "Place": INTEGER,  # counts a target's exports in one run
        "KeyFields": TEXT,
        "Files": TEXT,
        "RowsWritten": INTEGER,
        "Written": MOMENT,
        "Loaded": TEXT,  # when it was confirmed, and by whom
    },
    index=tuple(_OF_TARGET),
)
_EXPORTED = {"RowKey": TEXT, "Checksum": NAME, **_OF_LEGACY_ROW, "Links": TEXT}
"""Links has the keys of the rows that a row refers to."""
EXPORT_ROW = TableSpec(
    "tzDTUExportRow",
    # How an export differs from the loaded rows. Lender is the duplicate whose numbers a row has.
    {
        "RunID": INTEGER,
        "Target": NAME,
        "Place": INTEGER,
        "Operation": NAME,
        **_EXPORTED,
        "Lender": TEXT,
    },
    index=("RunID", "Target"),
)
LOADED = TableSpec("tzDTULoaded", {**_OF_TARGET, **_EXPORTED}, index=tuple(_OF_TARGET))
MERGE = TableSpec(
    "tzDTUMerge", {**_OF_TARGET, "Merged": TEXT, "Survivor": TEXT}, index=tuple(_OF_TARGET)
)
OF_TARGET = (NUMBER, MERGE, EXPORT, LOADED)
"""These outlast the runs."""

PREVIEW = TableSpec(
    "tzDTUPreview",
    {
        "RunID": INTEGER,  # negative. Its steps and findings are stored under it, like a run's
        **{
            n: LOG.columns[n] for n in ("Job", "Milestone", "Origin", "Request", "Started", "Ended")
        },
        "Outcome": NAME,
        "Error": TEXT,
        "StopsBefore": NAME,  # the first step that it could not try
        "Stop": TEXT,  # why
        "IsForApproval": INTEGER,
        "Counts": TEXT,  # JSON: each fate and table, with its number of records
        "Digest": TEXT,  # JSON
    },
    key=("RunID",),
    index=("Job",),
)
PREVIEW_RECORD = TableSpec(
    "tzDTUPreviewRecord",
    {
        **_counts("RunID", "Place", "DTURow"),
        **dict.fromkeys(("Fate", "TableName"), NAME),
        "Content": TEXT,  # JSON
        "Shown": TEXT,  # its texts, to search in
    },
    index=("RunID", "Place"),
)
STORED_FILE = TableSpec(
    "tzDTUStoredFile",
    {
        "FileID": INTEGER,
        **dict.fromkeys(("Job", "Milestone", "Kind", "Source", "Name", "StepID"), NAME),
        "RunID": INTEGER,  # the run or preview that it goes with; NULL until an upload has one
        **_counts("IsWhole", "Bytes", "Chunks"),
        "Stored": MOMENT,
        "StoredBy": TEXT,
    },
    key=("FileID",),
    index=("Job",),
)
STORED_CHUNK = TableSpec(
    "tzDTUStoredChunk",
    {**_counts("FileID", "Place"), "Content": TEXT},  # Base64 of zlib
    key=("FileID", "Place"),
)
OF_BROWSER = (PREVIEW, PREVIEW_RECORD, STORED_FILE, STORED_CHUNK)
"""What the pages in Airflow share with the workers."""

FINDINGS = (
    *(FILE, PARTITION, PROBLEM, REJECTED_ROW),
    *(SOURCE_AUDIT, STAGING_AUDIT, FLOW, TOTAL, RESULT, RESULT_ROW),
)
"""What a step found. A new attempt replaces it; what a step changed stays on record."""

WRITTEN_WITH_DATA = (*FINDINGS, TABLE_AUDIT, CHANGE_SET)
"""Their new rows stay locked for as long as a step takes."""

OF_RUN = (*WRITTEN_WITH_DATA, EXPORT_ROW, VIEW, STEP, LOG)
ALL = (
    FORMAT,
    LEASE,
    WORK_TABLE,
    CAPTURE,
    CAPTURE_HASHES,
    REPLACED,
    *OF_TARGET,
    *OF_RUN,
    *OF_BROWSER,
)
