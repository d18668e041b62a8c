"""A job's `schedule`, as Airflow takes it."""

from airflow.sdk import CronTriggerTimetable
from croniter import CroniterError, croniter

from airflow_dtu.definition.job import Job


def schedule_of(job: Job) -> CronTriggerTimetable | str | None:
    """Checked here, since Airflow's own refusal would disable every DAG of the loader file."""
    if job.scheduled_milestone not in (None, *job.runnable_milestones):
        return None  # the DAG of the frozen copy has the schedule
    if job.schedule in (None, "@once"):
        return job.schedule
    timetable = CronTriggerTimetable(str(job.schedule), timezone=job.timezone)
    try:
        croniter(timetable.expression).get_next()
    except (CroniterError, ValueError):
        raise job.error(
            f'"{job.schedule}" is not a schedule. Write a cron expression such as "0 2 * * *", '
            "or a preset such as @daily.",
            "schedule",
        ) from None
    return timetable
