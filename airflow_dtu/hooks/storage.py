"""Files in remote storage, through Airflow's object storage."""

from airflow.sdk import ObjectStoragePath


def open_remote(url: str) -> ObjectStoragePath:
    """The URL's user part is the connection id, as in s3://inbox_conn@bucket/people.csv."""
    return ObjectStoragePath(url)
