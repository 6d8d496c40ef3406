"""RayJob and RayCronJob: their specs, their statuses and their CRDs."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import field

from trimtab.model import Custom, Json, Part, Resource
from trimtab.model.schema import Column, definition, doc
from trimtab.planning import Status
from trimtab.ray.api.cluster import ManagedBy, RayClusterSpec, RayClusterStatus

RAY_JOB = Resource("ray.io/v1", "RayJob", "rayjobs", Custom)
RAY_CRON_JOB = Resource("ray.io/v1", "RayCronJob", "raycronjobs", Custom)

Mode = Literal["K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"]
Policy = Literal["DeleteNone", "DeleteWorkers", "DeleteCluster", "DeleteSelf"]


class DeletionPolicy(Part, frozen=True):
    """What to delete, ttlSecondsAfterFinished after the end."""

    policy: Annotated[Policy | None, doc("What to delete.")] = None


class DeletionCondition(Part, frozen=True):
    """When a rule applies. Set one of the two statuses."""

    job_status: Annotated[Literal["SUCCEEDED", "FAILED"] | None, doc("How Ray says that it ended.")] = None
    job_deployment_status: Annotated[Literal["Failed"] | None, doc("It failed, for any reason.")] = None
    ttl_seconds: Annotated[int, doc("How long after the end.", default=0, minimum=0)] = 0


class DeletionRule(Part, frozen=True):
    """One step of the clean-up."""

    policy: Annotated[Policy, doc("What to delete.")]
    condition: DeletionCondition


class DeletionStrategy(Part, frozen=True):
    """What to delete after the end: both onSuccess and onFailure, or else deletionRules."""

    on_success: DeletionPolicy | None = None
    on_failure: DeletionPolicy | None = None
    deletion_rules: Annotated[tuple[DeletionRule, ...], doc("Of those that are due, the harshest wins.")] = ()


class SubmitterConfig(Part, frozen=True):
    """The submitter's Job."""

    backoff_limit: Annotated[int, doc("How often a failed submitter pod is replaced. The default is 2.")] = 2


class RayJobSpec(Part, frozen=True):
    """The job that you want to run."""

    entrypoint: Annotated[str, doc("The shell command, which reaches Ray unchanged.")] = ""
    ray_cluster_spec: RayClusterSpec | None = None
    cluster_selector: Annotated[dict[str, str], doc("Key ray.io/cluster names a cluster to run on.")] = {}
    submission_mode: Annotated[Mode, doc("Who submits the job to Ray.", default="K8sJobMode")] = "K8sJobMode"
    runtime_env_yaml: Annotated[str, doc("Ray's runtime environment.")] = field(
        default="", name="runtimeEnvYAML"
    )
    metadata: Annotated[dict[str, str], doc("Stored with the job in Ray.")] = {}
    job_id: Annotated[str, doc("Ray's submission id. The default is generated.")] = ""
    entrypoint_num_cpus: Annotated[float, doc("CPUs to reserve for the entrypoint.")] = 0
    entrypoint_num_gpus: Annotated[float, doc("GPUs to reserve for the entrypoint.")] = 0
    entrypoint_resources: Annotated[str, doc('Other resources to reserve, such as {"disk": 1}.')] = ""
    submitter_pod_template: Annotated[Json | None, doc("The submitter's pod, in K8sJobMode.")] = None
    submitter_config: SubmitterConfig | None = None
    backoff_limit: Annotated[int, doc("How often to try again, each time on a new cluster.", default=0)] = 0
    active_deadline_seconds: Annotated[int | None, doc("How long an attempt may take.")] = None
    pre_running_deadline_seconds: Annotated[
        int | None, doc("How long an attempt may take to reach Running.", minimum=1)
    ] = None
    shutdown_after_job_finishes: Annotated[bool, doc("Delete the cluster at the end.")] = False
    ttl_seconds_after_finished: Annotated[int, doc("How long after the end to do that.", default=0)] = 0
    deletion_strategy: DeletionStrategy | None = None
    suspend: Annotated[bool, doc("Give up the cluster. Resuming starts afresh, and uses no retry.")] = False
    managed_by: ManagedBy = None


class RayJobInfo(Part, frozen=True):
    """Ray's own times."""

    start_time: Annotated[datetime | None, doc("When Ray took the job.")] = None
    end_time: Annotated[datetime | None, doc("When it ended in Ray.")] = None


class RayJobStatus(Status, frozen=True):
    """The job as it is."""

    job_deployment_status: Annotated[str, doc("Where it is in its lifecycle.")] = ""
    job_status: Annotated[str, doc("As Ray reports it: PENDING, RUNNING, STOPPED, SUCCEEDED or FAILED.")] = ""
    reason: Annotated[str, doc("Why it failed, in one word, for programs.")] = ""
    message: Annotated[str, doc("What it is waiting for, or why it failed.")] = ""
    job_id: Annotated[str, doc("This attempt's submission id.")] = ""
    ray_cluster_name: Annotated[str, doc("This attempt's cluster.")] = ""
    dashboard_url: Annotated[str, doc("The host and port of that cluster's dashboard.")] = field(
        default="", name="dashboardURL"
    )
    start_time: Annotated[datetime | None, doc("When this attempt began.")] = None
    end_time: Annotated[datetime | None, doc("When it became Complete or Failed.")] = None
    succeeded: Annotated[int, doc("How many attempts succeeded.", default=0)] = 0
    failed: Annotated[int, doc("How many attempts failed.", default=0)] = 0
    ray_job_info: RayJobInfo = RayJobInfo()
    ray_cluster_status: RayClusterStatus = RayClusterStatus()
    job_status_check_failure_start_time: Annotated[
        datetime | None, doc("Since when Ray's dashboard has not answered.")
    ] = None

    def urgent_fields(self) -> object:
        """Once this is stored, the job is never submitted again."""
        return self.job_status


class RayJob(Part, frozen=True):
    """A Ray job, with a cluster of its own or on one that exists."""

    spec: RayJobSpec | None = None
    status: RayJobStatus | None = None


class RayCronJobSpec(Part, frozen=True):
    """The jobs that you want, and when."""

    schedule: Annotated[str, doc("Five cron fields, a name such as @daily, or @every and a duration.")]
    job_template: RayJobSpec
    time_zone: Annotated[str, doc("Such as Europe/Paris. The default is the operator's.", minLength=1)] = ""
    suspend: Annotated[bool, doc("Start no more jobs. Those that run go on.")] = False


class RayCronJobStatus(Status, frozen=True):
    """The schedule as it stands."""

    last_schedule_time: Annotated[datetime | None, doc("The time for which the last job was made.")] = None


class RayCronJob(Part, frozen=True):
    """RayJobs on a schedule."""

    spec: RayCronJobSpec | None = None
    status: RayCronJobStatus | None = None


_AGE = Column("age", ".metadata.creationTimestamp", "date")
_REASON = Column("reason", '.status.conditions[?(@.type=="Ready")].reason')
_JOB_COLUMNS = (
    Column("job status", ".status.jobStatus"),
    Column("deployment status", ".status.jobDeploymentStatus"),
    Column("ray cluster name", ".status.rayClusterName"),
    Column("start time", ".status.startTime"),
    Column("end time", ".status.endTime"),
    _AGE,
    _REASON,
)
_CRON_JOB_COLUMNS = (
    Column("schedule", ".spec.schedule"),
    Column("timezone", ".spec.timeZone"),
    Column("last schedule", ".status.lastScheduleTime", "date"),
    _AGE,
    Column("suspend", ".spec.suspend", "boolean"),
    _REASON,
)


def job_crd() -> Json:
    return definition(RAY_JOB, RayJob, _JOB_COLUMNS, formerly="v1alpha1")


def cron_job_crd() -> Json:
    return definition(RAY_CRON_JOB, RayCronJob, _CRON_JOB_COLUMNS)
