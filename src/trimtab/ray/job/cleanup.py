"""What is deleted after a job has finished, and when. Each way to specify that is turned into rules."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple, get_args

import msgspec
from msgspec import structs

from trimtab.model import Problem, seconds
from trimtab.planning.plan import Change, Delete
from trimtab.ray import embedded
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB, DeletionCondition, DeletionStrategy, Policy
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.spec import Job

_SEVERITY = get_args(Policy).index
_PATH = "spec.deletionStrategy"
_ON_FAILURE = f"{_PATH}.onFailure"


class Rule(NamedTuple):
    field: str
    policy: Policy
    condition: DeletionCondition
    """With neither status set, any end will do."""

    def applies_to(self, job: Job) -> bool:
        if self.field == _ON_FAILURE and job.failed_for_silence:
            return False  # As in KubeRay, where it waits for Ray to report the failure.
        wanted, status = self.condition, job.status
        in_that_phase = wanted.job_deployment_status in (None, status.job_deployment_status)
        return in_that_phase and wanted.job_status in (None, status.job_status)


def rules_of(job: Job) -> list[Rule]:
    spec, ttl = job.spec, job.spec.ttl_seconds_after_finished
    if (strategy := spec.deletion_strategy) is None:
        policy: Policy = "DeleteSelf" if job.settings.shutdown_deletes_job else "DeleteCluster"
        shutdown = Rule("spec.shutdownAfterJobFinishes", policy, DeletionCondition(ttl_seconds=ttl))
        return [shutdown] if spec.shutdown_after_job_finishes else []
    rules = [
        Rule(f"{_PATH}.deletionRules[{index}]", each.policy, each.condition)
        for index, each in enumerate(strategy.deletion_rules)
    ]
    if (success := strategy.on_success) and success.policy:
        rules.append(Rule(f"{_PATH}.onSuccess", success.policy, DeletionCondition("SUCCEEDED", None, ttl)))
    if (failure := strategy.on_failure) and failure.policy:
        # Not only Ray's FAILED: a job whose head was lost never gets that status, and would keep its cluster.
        rules.append(Rule(_ON_FAILURE, failure.policy, DeletionCondition(None, "Failed", ttl)))
    return rules


def due(ctx: JobContext) -> Iterator[Change]:
    """Carries out the most severe of the rules whose time has come."""
    job, cluster = ctx.job, ctx.cluster
    if job.selected_cluster:
        return
    ended_at = seconds(job.status.end_time)
    rules = (rule for rule in rules_of(job) if rule.applies_to(job))
    expired = [rule for rule in rules if ctx.due_or_wake(ended_at + rule.condition.ttl_seconds)]
    if not expired:
        return
    rule = max(expired, key=lambda rule: _SEVERITY(rule.policy))
    why = f"the job has finished, and {rule.field} asks for it"
    if rule.policy == "DeleteSelf":
        yield Delete(resource=RAY_JOB, target=job.subject, why=why)
    elif cluster is None or cluster.view.terminating:
        return
    elif rule.policy == "DeleteCluster":
        yield Delete(resource=RAY_CLUSTER, target=cluster.view, noun="RayCluster", why=why)
    elif rule.policy == "DeleteWorkers":
        groups = msgspec.json.decode(cluster.view.spec).get("workerGroupSpecs") or []
        if not all(group.get("suspend") for group in groups):
            changes = {"spec": {"workerGroupSpecs": [group | {"suspend": True} for group in groups]}}
            yield embedded.patch(cluster.view, changes, why)


def problems(job: Job) -> Iterator[Problem]:
    spec = job.spec
    if spec.ttl_seconds_after_finished > 0 and not spec.shutdown_after_job_finishes:
        yield Problem("spec.ttlSecondsAfterFinished", "needs spec.shutdownAfterJobFinishes")
    if spec.deletion_strategy is None:
        return
    rules = rules_of(job)
    yield from _form_problems(job, spec.deletion_strategy, rules)
    autoscaled = spec.ray_cluster_spec is not None and spec.ray_cluster_spec.enable_in_tree_autoscaling
    for rule in rules:
        if spec.cluster_selector and rule.policy in ("DeleteCluster", "DeleteWorkers"):
            yield Problem(f"{rule.field}.policy", f"{rule.policy} cannot apply to a selected cluster")
        elif autoscaled and rule.policy == "DeleteWorkers":
            yield Problem(f"{rule.field}.policy", "DeleteWorkers cannot apply to an autoscaled cluster")
        elif spec.shutdown_after_job_finishes and rule.policy == "DeleteNone":
            yield Problem(f"{rule.field}.policy", "DeleteNone contradicts spec.shutdownAfterJobFinishes")
        if (rule.condition.job_status is None) == (rule.condition.job_deployment_status is None):
            yield Problem(f"{rule.field}.condition", "needs one of jobStatus and jobDeploymentStatus")
    yield from _order_problems(rules[:32])


def _form_problems(job: Job, strategy: DeletionStrategy, rules: list[Rule]) -> Iterator[Problem]:
    if not strategy.deletion_rules:
        if len(rules) < 2:
            yield Problem(_PATH, "needs both onSuccess.policy and onFailure.policy, or else deletionRules")
    elif strategy.on_success or strategy.on_failure:
        yield Problem(f"{_PATH}.deletionRules", "cannot be set together with onSuccess or onFailure")
    elif job.spec.shutdown_after_job_finishes:
        yield Problem(f"{_PATH}.deletionRules", "cannot be set together with spec.shutdownAfterJobFinishes")


def _order_problems(rules: list[Rule]) -> Iterator[Problem]:
    for mild, harsh in combinations(sorted(rules, key=lambda rule: _SEVERITY(rule.policy)), 2):
        first, second = mild.condition, harsh.condition
        if structs.replace(first, ttl_seconds=second.ttl_seconds) != second:  # They are for different ends.
            continue
        if mild.policy == harsh.policy:
            yield Problem(harsh.field, f"repeats {mild.field}")
        elif mild.policy != "DeleteNone" and second.ttl_seconds < first.ttl_seconds:
            yield Problem(f"{harsh.field}.condition.ttlSeconds", f"must not be less than {mild.policy}'s")
