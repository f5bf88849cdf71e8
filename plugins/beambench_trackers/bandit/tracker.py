"""The bandit as a tracker: it keeps every arm current, and its policy picks one for each episode in every slot."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, cast

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

import beambench
from beambench_trackers.bandit import report
from beambench_trackers.bandit.arms import Arms, Decision
from beambench_trackers.bandit.costs import Idle, flops_per_slot
from beambench_trackers.bandit.leader import Leader
from beambench_trackers.bandit.thompson import Thompson
from beambench_trackers.mvdr import Forgetting

Std = Annotated[float, Field(ge=1e-3, le=1e3)]


class State(NamedTuple):
    arms: tuple[Any, ...]
    belief: Any  # the policy's
    decisions: tuple[Decision, ...]  # those that await their reward, the newest last


@dataclass
class Bandit(beambench.Tracker):
    """Contextual Thompson sampling over other trackers, within a budget of FLOPs."""

    arms: tuple[str, ...] = ("mvdr", "socp", "rls", "nlms")  # the first that is always in budget is the reference
    policy: Literal["thompson", "leader"] = "thompson"
    budget: tuple[PositiveFloat, ...] = ()  # FLOPs a slot that an arm may cost; several apply in rotation
    budget_slots: PositiveInt = 200  # for which each budget holds
    prior_std: Std = 0.3  # thompson: of each coefficient, in bit/s/Hz
    reward_std: Std = 0.5  # thompson: of one reward
    forgetting: Forgetting = 0.95  # leader: of each arm's mean reward

    def __post_init__(self) -> None:
        if not self.arms or len({name.lower() for name in self.arms}) < len(self.arms):
            raise beambench.BeambenchError("algo.arms must name one or more trackers, each once, as in [mvdr,rls].")

    def uses(self) -> tuple[str, ...]:
        return self.arms

    def prepare(self, setup: beambench.TrackingSetup) -> None:
        if setup.pilots < 2:
            raise beambench.UnsupportedError("One pilot cannot tell signal from interference. Raise task.pilots.")
        self._setup = setup
        vars(self).pop("_policy", None)  # that of an earlier run
        if not any(arm.defines("fit") or arm.uses() for arm in self.members.values()):
            self._within_budget()  # refuse now, unless an arm cannot run before it is fitted

    @property
    def _members(self) -> dict[str, beambench.Tracker]:
        return {name: cast(beambench.Tracker, self.members[name]) for name in self.arms}

    def _within_budget(self) -> Arms:
        return Arms.within(self.budget, self.budget_slots, self._members, self._setup)

    @cached_property
    def _policy(self) -> Thompson | Leader:
        arms = self._within_budget()  # at first use, since fitting and tuning may change the costs
        if self.policy == "leader":
            return Leader(arms, self.forgetting)
        return Thompson(arms, self.prior_std, self.reward_std)

    def update(self, state: State | None, slot: beambench.Slot) -> State:
        before, belief, waiting = state or (None, None, ())
        arms = self._policy.arms.update(before, slot)
        due = None
        if len(waiting) == max(self._setup.delay, 1):  # the oldest decision was meant for this slot
            due, waiting = waiting[0], waiting[1:]
        belief, decision = self._policy.decide(arms, belief, due, slot)
        return State(arms, belief, (*waiting, decision))

    def weights(self, state: State) -> Tensor:
        return state.decisions[-1].weights

    def report(self, episodes: beambench.Episodes) -> dict[str, float]:
        """The choices, judged against each arm alone on the same episodes."""
        arms, recorder, first = self._policy.arms, _Recorder(self), self._setup.warmup
        loss = episodes.track(recorder).loss_db.cpu()
        choice = torch.cat([torch.stack(batch[first:], 1) for batch in recorder.choices]).cpu()
        alone = torch.stack([self._loss_alone(name, episodes) for name in arms.names], -1)
        slots = range(first, first + loss.shape[1])
        allowed = torch.tensor([arms.allowed(index) for index in slots])
        fixed = {name: alone[..., arm] for arm, name in enumerate(arms.names) if allowed[:, arm].all()}
        figures = report.gain(loss, fixed, episodes.interval)
        segments = torch.tensor(slots) // episodes.segment
        figures |= report.selection(loss, choice, alone, allowed, segments, episodes.interval)
        for arm, name in enumerate(arms.names):
            figures[f"slots given to {name} (%)"] = 100 * float((choice == arm).double().mean())
        return figures | self._costs()

    def _loss_alone(self, name: str, episodes: beambench.Episodes) -> Tensor:
        try:
            return episodes.track(self._members[name]).loss_db.cpu()
        except beambench.BeambenchError as error:
            raise beambench.BeambenchError(f"The arm '{name}' fails by itself. {error}") from error

    def _costs(self) -> dict[str, float]:
        idle = replace(self, arms=tuple(self._policy.arms.names), budget=())
        idle.members = dict.fromkeys(idle.arms, Idle())
        idle.prepare(self._setup)
        parts = self._members | {"a decision": idle}
        costs = {f"cost of {name} (FLOPs)": flops_per_slot(part, self._setup) for name, part in parts.items()}
        return {name: cost for name, cost in costs.items() if cost is not None}


@dataclass
class _Recorder(beambench.Tracker):
    """The bandit, with a list of each batch's choices by slot."""

    bandit: Bandit
    choices: list[list[Tensor]] = field(default_factory=list)

    def update(self, state: State | None, slot: beambench.Slot) -> State:
        if state is None:
            self.choices.append([])
        state = self.bandit.update(state, slot)
        self.choices[-1].append(state.decisions[-1].arm)
        return state

    def weights(self, state: State) -> Tensor:
        return self.bandit.weights(state)
