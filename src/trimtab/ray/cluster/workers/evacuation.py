"""Moves workers off nodes that are going: a few at a time, and each only when its successor can take work.

A notice that the machine will surely go waits for neither, since the work is lost unless it moves now.
"""

from collections.abc import Sequence

from trimtab.model import NODE
from trimtab.planning import Cause, Reason
from trimtab.planning.plan import CountRepair, Recheck
from trimtab.ray.cluster.annotations import DISRUPTION_BUDGET, MAX_UNAVAILABLE
from trimtab.ray.cluster.context import MAX_PODS_PER_PASS, ClusterContext, Replica, successor_key
from trimtab.ray.cluster.pods import dead_pods
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.workers import evacuation_status as status
from trimtab.ray.cluster.workers import node_notices, successors
from trimtab.ray.cluster.workers.drain import Drains, is_draining
from trimtab.ray.cluster.workers.evacuation_status import Move
from trimtab.ray.cluster.workers.node_notices import Notice, notice_for
from trimtab.ray.cluster.workers.replicas import complete_successor, create_successors, may_create
from trimtab.ray.cluster.workers.successors import Roles, key_of

FREE_MOVES = 2


def allowed_at_once(ctx: ClusterContext, group: WorkerGroup) -> int:
    """A budget of 0 refuses evictions so that we move the workers, and so it cannot be our own limit."""
    budget = DISRUPTION_BUDGET.read(ctx.subject)
    share = budget if budget and budget.amount else MAX_UNAVAILABLE.read(ctx.subject)
    return min(share.of(group.replicas), group.replicas)


def may_drain_first(ctx: ClusterContext) -> bool:
    """Whether a replica may go before its successor comes, in a group that can have no extra one."""
    return DISRUPTION_BUDGET.is_set(ctx.subject)


class Evacuation:
    """One pass over one group. `known` has all its replicas, and `present` those that were not leaving."""

    def __init__(
        self,
        ctx: ClusterContext,
        drains: Drains,
        group: WorkerGroup,
        known: Sequence[Replica],
        present: Sequence[Replica],
    ) -> None:
        self._ctx, self._drains, self._group = ctx, drains, group
        self._known, self._present = known, present
        self._moves_key, self._successors_key = f"evacuations/{group.name}", f"successors/{group.name}"
        self._to_succeed: dict[str, str] = {}

    def plan(self, roles: Roles) -> list[Replica]:
        """Returns the replicas that it moves, now or in their turn. A rolling update leaves those alone."""
        ctx, group = self._ctx, self._group
        for successor in roles.successors.values():
            self._remove_if_dead(successor)
        certain, wanted = self._sort_notices([*roles.replaced, *roles.members])
        for move in certain:
            self._drain_without_successor(*move)
        draining = [each for each in self._present if is_draining(each)]
        status.note_overdue(ctx, draining, len(wanted))
        if not certain and not wanted:
            status.note_leaving(ctx, draining)
            return []
        limit = allowed_at_once(ctx, group)
        self._count_lost_successors(wanted)
        begun = [move for move in wanted if key_of(move[0]) in roles.successors]
        self._hand_over(begun, roles, limit - len(draining) - len(certain))
        waiting = [move for move in wanted if key_of(move[0]) not in roles.successors]
        no_extra = successors.why_no_extra(ctx, group, len(self._present))
        if waiting and not group.replicas:
            status.note_no_size(ctx, group, waiting[0])
            wanted = []
        # Extra replicas that are under way make room again when they go, so only their absence is a dead end.
        elif waiting and no_extra and not begun and not roles.replaced and not may_drain_first(ctx):
            status.note_blocked(ctx, waiting[0], no_extra)
            wanted = []
        elif waiting and may_create(ctx, group) and (room := limit - self._count_under_way(roles)) > 0:
            if not no_extra:
                self._choose_successors(waiting, roles, room)
            elif not begun and may_drain_first(ctx):
                self._drain_first(waiting, roles, room)
        if moves := certain + wanted:
            pace = "all at once" if certain else f"{limit} at a time"
            status.note_progress(ctx, group, moves, pace)
        status.note_leaving(ctx, draining)
        return [replica for replica, _ in moves]

    def create_successors(self) -> None:
        """Creates those that `plan` chose."""
        create_successors(self._ctx, self._group, self._known, self._to_succeed)

    def _sort_notices(self, replicas: Sequence[Replica]) -> tuple[list[Move], list[Move]]:
        """Returns those that must move now, and those that may move in turn. Reports those that stay."""
        ctx = self._ctx
        found = ((each, notice_for(ctx, self._group, each)) for each in replicas)
        noticed = [(each, notice) for each, notice in found if notice and not is_draining(each)]
        certain, wanted, unasked = [], [], []
        # By node, so that the first node is empty as early as can be.
        for move in sorted(noticed, key=lambda move: move[1].node.name):
            replica, notice = move
            if not successors.is_healthy(ctx, replica) or ctx.is_leaving(replica[0]):
                continue
            if not node_notices.has_consent(ctx.cluster, notice):
                unasked.append(move)
            elif node_notices.is_certain(notice):
                certain.append(move)
            elif protection := node_notices.find_protection(ctx, replica):
                status.note_protected(ctx, move, protection)
            else:
                wanted.append(move)
        if unasked:
            status.note_no_consent(ctx, unasked)
        return certain, wanted

    def _hand_over(self, begun: Sequence[Move], roles: Roles, room: int) -> None:
        """Drains each replica whose successor can take work, and says what keeps the other successors."""
        ctx, group = self._ctx, self._group
        starting = []
        for move in begun:
            successor = roles.successors[key_of(move[0])]
            if ctx.is_leaving(successor[0]):
                continue
            if not successors.can_take_work(ctx, group, successor):
                starting.append((move, successor))
                if len(successor) < group.hosts and may_create(ctx, group):
                    complete_successor(ctx, group, successor, key_of(move[0]))
            elif room > 0:
                room -= 1
                self._drain(*move)
        if starting:
            status.note_obstacle(
                ctx, group, starting[0][0], [pod for _, successor in starting for pod in successor]
            )

    def _count_under_way(self, roles: Roles) -> int:
        """The replicas that are extra, or that drain for any reason."""
        ctx, group = self._ctx, self._group
        staying = (each for each in roles.members if not is_draining(each))
        return len(self._present) - sum(not successors.is_going(ctx, group, each) for each in staying)

    def _choose_successors(self, waiting: Sequence[Move], roles: Roles, room: int) -> None:
        ctx, group = self._ctx, self._group
        # While a member has no node, a successor would only compete with it.
        if unplaced := [pod for each in roles.members for pod in each if not pod.spec.node_name]:
            status.note_obstacle(ctx, group, waiting[0], unplaced)
            return
        if ctx.is_backing_off(self._successors_key, group.fingerprint):
            status.note_blocked(ctx, waiting[0], ctx.observed.backoffs[self._successors_key].cause)
            return
        if refusal := ctx.observed.backoff(successor_key(group), group.fingerprint):
            status.note_blocked(ctx, waiting[0], refusal.cause)
        room = 1 if refusal else min(room, max(MAX_PODS_PER_PASS // group.hosts, 1))
        for size, (replica, notice) in enumerate(waiting[:room], len(self._present)):
            if not successors.why_no_extra(ctx, group, size):
                self._to_succeed[key_of(replica)] = notice.why
                successors.recheck_nodes(ctx, replica)

    def _drain_first(self, waiting: Sequence[Move], roles: Roles, room: int) -> None:
        """Here each move leaves the group short, so a replica that is away for any reason counts."""
        ctx, group = self._ctx, self._group
        unready = [each for each in roles.members if not successors.can_take_work(ctx, group, each)]
        away = group.replicas - len(roles.members) + len(unready)
        limit, unable = allowed_at_once(ctx, group), set(map(id, unready))
        # One that takes no work is away already, so moving it adds nothing.
        chosen = [move for move in waiting if id(move[0]) in unable][:room]
        room = min(room - len(chosen), limit - away)
        chosen += [move for move in waiting if id(move[0]) not in unable][: max(room, 0)]
        for move in chosen:
            self._drain_without_successor(*move)
        if not chosen:
            status.note_obstacle(ctx, group, waiting[0], [pod for each in unready for pod in each])

    def _drain(self, replica: Replica, notice: Notice) -> None:
        ctx, actions = self._ctx, len(self._ctx.removals)
        self._drains.evacuate(replica, notice.why)
        if len(ctx.removals) > actions and not node_notices.is_certain(notice):
            ctx.recheck(Recheck(NODE, notice.node.key, notice.node))  # It may have been uncordoned since.

    def _drain_without_successor(self, replica: Replica, notice: Notice) -> None:
        """It backs off for new pods, which admission may keep sending to that node."""
        ctx = self._ctx
        is_new = ctx.now - max(pod.created_at for pod in replica) < dead_pods.SHORT_LIFE_SECONDS
        if is_new and ctx.is_backing_off(self._moves_key, self._group.fingerprint):
            ctx.evacuations.append(ctx.observed.backoffs[self._moves_key].cause)
            return
        self._drain(replica, notice)
        if is_new and replica[0].uid in ctx.removed:
            summary = f"Workers were moved because {notice.why}."
            advice = "If new workers keep landing there, find what adds a toleration or a nodeName to them."
            cause = Cause(Reason.EVACUATED, summary, advice, node=notice.node.name)
            self._count_repair(self._moves_key, cause)

    def _remove_if_dead(self, successor: Replica) -> None:
        ctx = self._ctx
        if not all(map(ctx.inventory.is_alive, successor)):
            for pod in filter(ctx.inventory.is_lost, successor):
                ctx.recheck(ctx.inventory.verdicts[pod.uid].recheck)
            ctx.remove_all(successor, "it died before it could take over from another worker")

    def _count_lost_successors(self, wanted: Sequence[Move]) -> None:
        """Slows the making of successors that keep dying, or landing where they cannot stay."""
        keys = {key_of(replica) for replica, _ in wanted}
        for each in self._known:
            gone = [pod for pod in each if pod.uid in self._ctx.removed and not pod.terminating]
            if gone and successors.predecessor_of(each) in keys:
                summary = (
                    f"Successors in group {self._group.name} keep being removed, such as pod {gone[0].name}."
                )
                advice = "See why in the cluster's events; this is retried."
                self._count_repair(self._successors_key, Cause(Reason.NO_SUCCESSOR, summary, advice))

    def _count_repair(self, key: str, cause: Cause) -> None:
        removals = self._ctx.removals
        if not any(isinstance(action, CountRepair) and action.retry_key == key for action in removals):
            removals.append(CountRepair(key, cause, self._group.fingerprint, FREE_MOVES))
