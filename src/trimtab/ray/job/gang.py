"""What a batch scheduler must know of a job beyond its cluster: that a submitter will join the gang."""

from collections.abc import Iterator

from trimtab.model.meta import Json
from trimtab.model.template import Template
from trimtab.model.validation import Problem, convert
from trimtab.planning.dependents import Dependent
from trimtab.ray.api.cluster import GroupSpec
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.features import gang
from trimtab.ray.cluster.spec import Cluster, Group
from trimtab.ray.job import submitter
from trimtab.ray.job.spec import Job
from trimtab.ray.settings import BatchScheduler

_GROUP = "submittergroup"


def problems(job: Job) -> Iterator[Problem]:
    if job.settings.batch_scheduler is BatchScheduler.KAI and _has_submitter_pod(job):
        complaint = (
            "KAI cannot place a submitter that starts after its gang; choose a mode other than K8sJobMode"
        )
        yield Problem("spec.submissionMode", complaint)


def pod_groups(job: Job, cluster: Cluster) -> Iterator[Dependent]:
    if job.settings.batch_scheduler is BatchScheduler.VOLCANO and not job.selected_cluster:
        submitters = [_as_group(job, cluster)] if _has_submitter_pod(job) else []
        yield gang.volcano_pod_group(cluster, gang.minimum(cluster, submitters))


def cluster_annotations(job: Job, cluster: Cluster) -> dict[str, str]:
    wanted = job.settings.batch_scheduler is BatchScheduler.YUNIKORN and gang.is_gang(cluster)
    if not wanted or not _has_submitter_pod(job) or gang.TASK_GROUPS in job.subject.metadata.annotations:
        return {}
    return {gang.TASK_GROUPS: gang.task_groups(cluster, _as_group(job, cluster))}


def submitter_template(job: Job, cluster: Cluster) -> Json:
    """The submitter's pod template, assigned to the scheduler that placed the cluster."""
    pod = PodDraft(cluster, _as_group(job, cluster))
    if _has_submitter_pod(job):
        gang.shape(pod)
    return {"metadata": pod.metadata, "spec": pod.spec}


def _has_submitter_pod(job: Job) -> bool:
    return job.spec.submission_mode == "K8sJobMode" and not job.selected_cluster


def _as_group(job: Job, cluster: Cluster) -> Group:
    template, path = submitter.pod_template(job, cluster), "spec.submitterPodTemplate"
    return Group(_GROUP, path, GroupSpec(template=template), convert(template, Template, path), "")
