"""What can be known of the attempt under way: its cluster, its submitter, and Ray's word on it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from trimtab.health.loss import NodeJudge
from trimtab.model.meta import Key, Resource, View, seconds
from trimtab.model.pod import POD, Pod
from trimtab.model.validation import InvalidSpec
from trimtab.planning.context import Context
from trimtab.planning.dependents import Dependent
from trimtab.planning.plan import Recheck
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import HttpGet, HttpSend, Outcome, Result
from trimtab.ray import embedded
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.dashboard import jobs
from trimtab.ray.dashboard.jobs import Report
from trimtab.ray.dashboard.nodes import JOBS_PATH
from trimtab.ray.embedded import ClusterView, Dashboard
from trimtab.ray.job import record
from trimtab.ray.job.record import Record
from trimtab.ray.job.spec import ENDED_IN_RAY, Job, Phase
from trimtab.ray.job.submitter import Submitter, find_submitter

POLL_SECONDS = 3
EAGER_POLL_SECONDS = 1
"""While a submission is expected at any moment."""


@dataclass
class JobContext(Context):
    """For one pass. Looking an answer up is what asks for it."""

    job: Job
    rechecks: list[Recheck] = field(default_factory=list)
    """What was taken to be gone, and may only be late in the cache."""
    lacking: list[Dependent] = field(default_factory=list)
    """What the cluster needs first, and whose API is not there."""
    flaw: InvalidSpec | None = None
    """An edit that holds up the attempt's next step. Its deadlines still apply."""

    # In Kubernetes.

    @cached_property
    def host(self) -> ClusterView | None:
        job = self.job
        return ClusterView.named(
            job.status.ray_cluster_name, self.observed, job.settings, owned=not job.selected_cluster
        )

    @cached_property
    def record(self) -> Record | None:
        return record.read(self.job)

    @cached_property
    def submitter(self) -> Submitter | None:
        return find_submitter(self.job, self.observed, self.host)

    @cached_property
    def judge(self) -> NodeJudge:
        return NodeJudge(self.observed.nodes, self.observed.now, self.job.settings.node_loss_grace)

    @cached_property
    def dashboard(self) -> Dashboard | None:
        return self.host.dashboard if self.host else None

    @cached_property
    def loss(self) -> str:
        """How the Ray that this attempt is bound to has been lost. Empty while it may live."""
        job, host, bound = self.job, self.host, self.record
        if bound is None and job.selected_cluster:
            return ""
        if host is None or host.view.terminating:
            if host is None:
                self._confirm_absent(RAY_CLUSTER, job.status.ray_cluster_name)
            return f"RayCluster {job.status.ray_cluster_name} was deleted"
        if bound is None:
            return "it ended before the job was submitted" if self._can_have_no_head(host) else ""
        # With fault tolerance, the next head takes over the session, and knows what became of the job.
        survives = host.cluster is not None and host.cluster.fault_tolerant
        if (not survives or job.spec.submission_mode == "SidecarMode") and (fate := self._fate(host, bound)):
            return f"pod {bound.head} {fate}"
        if self.is_unknown_to_ray and self.session not in (None, bound.session):
            return "Ray has started afresh, and knows nothing of the job"
        return ""

    def _fate(self, host: ClusterView, bound: Record) -> str:
        head = next((pod for pod in host.pods if pod.uid == bound.head_uid), None)
        if head is None:
            self._confirm_absent(POD, bound.head)
            return "is gone"
        if not embedded.is_in_office(head):
            if self.judge.is_suspect(head):
                return f"was on node {head.spec.node_name}, which is unreachable"
            return "has ended" if head.ended else "was deleted"
        return "has restarted Ray" if _restarts(head) > bound.restarts else ""

    def _can_have_no_head(self, host: ClusterView) -> bool:
        return host.trouble is not None and host.trouble.reason == Reason.HEAD_RESTART_DISABLED

    def _confirm_absent(self, resource: Resource[View], name: str) -> None:
        self.rechecks.append(Recheck(resource, Key(self.job.subject.key.namespace, name), None))

    # In Ray.

    @cached_property
    def session(self) -> str | None:
        """The name of the head's present session, once it is known."""
        answer = self._session_answer
        return answer.value if answer and answer.outcome is Outcome.ANSWERED else None

    @cached_property
    def report(self) -> Report | None:
        answer = self._job_answer
        return answer.value if answer and answer.outcome is Outcome.ANSWERED else None

    @property
    def ray_status(self) -> str:
        return self.report.status if self.report else self.job.status.job_status

    @property
    def has_ended_in_ray(self) -> bool:
        return self.ray_status in ENDED_IN_RAY

    @property
    def is_unknown_to_ray(self) -> bool:
        return self._job_answer is not None and self._job_answer.http_status == 404

    def was_unknown_to_ray_after(self, moment: float) -> bool:
        return self.is_unknown_to_ray and self._job_answer is not None and self._job_answer.at > moment

    @property
    def unknown_to_ray_since(self) -> float | None:
        return self._job_answer.failing_since if self._job_answer and self.is_unknown_to_ray else None

    @property
    def needs_submitting(self) -> bool:
        """Ray has just said that it lacks the job, in the very session that the attempt is bound to."""
        never_seen = not self.job.status.job_status and self.is_unknown_to_ray
        return never_seen and self.record is not None and self.session == self.record.session

    @cached_property
    def submission(self) -> Result | None:
        """What came of the operator's own submission, in HTTPMode."""
        if self.job.spec.submission_mode != "HTTPMode" or not self.needs_submitting:
            return None
        try:
            body = msgspec.json.encode(self.job.request())
        except InvalidSpec as error:
            self.flaw = error
            return None
        return self.send(JOBS_PATH, body, f"job {self.job.status.job_id} is submitted")

    @cached_property
    def silence(self) -> tuple[float, str] | None:
        """Since when, and how, our questions have been failing."""
        if self.job.status.job_status in ENDED_IN_RAY:
            return None
        stored = seconds(self.job.status.job_status_check_failure_start_time)
        if self.dashboard is None:
            return stored or self.observed.now, "the cluster has no head"
        if (answer := self._failing_answer) is None or answer.failing_since is None:
            return None
        return stored or answer.unheard_since or answer.failing_since, answer.error

    @property
    def cannot_ask(self) -> bool:
        """Whether the `silence` is of our own making, or the API server's, and so says nothing about Ray."""
        return bool(
            self.silence and self._failing_answer and self._failing_answer.outcome is Outcome.NOT_SENT
        )

    @cached_property
    def _failing_answer(self) -> Result | None:
        if self.dashboard is None:
            return None
        asked = self._job_answer if self.record and not self.is_unknown_to_ray else self._session_answer
        return next((each for each in (asked, self.submission) if each and each.failing_since), None)

    @property
    def has_heard(self) -> bool:
        """Whether the lack of a `silence` is news, and not just the lack of a first answer."""
        return self.report is not None or (self.is_unknown_to_ray and self.session is not None)

    def new_record(self) -> Record | None:
        if self.dashboard is None or self.session is None:
            return None
        head = self.dashboard.head
        return Record(self.job.attempt, self.session, head.name, head.uid, _restarts(head))

    def send(self, path: str, body: bytes, why: str) -> Result | None:
        """A POST that only the recorded session can receive."""
        if self.dashboard is None or self.record is None:
            return None
        call = self.dashboard.send("POST", path, body, why)
        guard = (_session_question(self.dashboard), self.record.session)
        return self._ask(replace(call, provided=guard, timeout=30))

    @cached_property
    def _session_answer(self) -> Result | None:
        return self._ask(_session_question(self.dashboard)) if self.dashboard else None

    @cached_property
    def _job_answer(self) -> Result | None:
        job, status = self.job, self.job.status
        if not (self.dashboard and self.record) or job.phase is not Phase.RUNNING:
            return None
        if status.job_status in ENDED_IN_RAY:
            return None
        young = self.observed.now - seconds(status.start_time) < 600
        every = EAGER_POLL_SECONDS if young and not status.job_status else POLL_SECONDS
        return self._ask(self.dashboard.get(jobs.job_path(status.job_id), jobs.report, every))

    def _ask(self, ask: HttpGet | HttpSend) -> Result | None:
        self.requests.append(ask)
        return self.observed.results.get(ask)


def _session_question(dashboard: Dashboard) -> HttpGet:
    return dashboard.get(jobs.VERSION_PATH, jobs.session, POLL_SECONDS)


def _restarts(head: Pod) -> int:
    return head.main_container.restart_count if head.main_container else 0
