"""The oracle's pages and episodes, as docs/alerts.md states them. A moment is a step and a clock."""

import math
from collections import defaultdict
from itertools import count


def elapsed(then, now, like):
    return now[0] - then[0] if isinstance(like, int) else now[1] - then[1]


def iso(time):
    return time.isoformat(timespec="microseconds") + "Z"


class Pager:
    def __init__(self, settings):
        self.settings, self.numbers, self.number = settings, count(), None
        self.debts, self.peaks, self.roles = {}, defaultdict(float), []
        self.size, self.refill = 0, None

    def follow_size(self, now, size, arrived):
        survivors, warm_up = size - arrived, self.settings.warm_up
        if now[0] >= self.settings.lags and (not survivors or survivors < self.size / 2):
            self.refill, self.refill_peak = now, 1
        if self.refill and elapsed(self.refill, now, warm_up) >= warm_up:
            self.refill = None
        self.size = size

    def begin_step(self, now, time, label, role, next_label):
        """Returns the record of an episode that closes."""
        self.now, self.time, self.next_label = now, time, next_label
        self.roles += [role] if role else []
        if self.number is None:
            return []
        self.joined += [label >= self.own_labels] if role else []
        if not self.is_over(self.stirred) or self.roles[-16:].count("noise") > 8:
            return []
        steps, times = zip(*self.moments, strict=True)
        record = {
            "kind": "episode_closed",
            "episode": self.number,
            "alerts": self.alerts,
            "pages": self.pages,
        }
        record |= {"score": max(self.scores), "first_step": steps[0], "last_step": steps[-1]}
        record |= {"absorbed": sum(self.joined) > len(self.joined) / 2}
        self.number, self.peaks = None, defaultdict(float)
        return [record | ({"first_time": iso(min(times)), "last_time": iso(max(times))} if time else {})]

    def is_over(self, moment):
        return elapsed(moment, self.now, self.settings.episode_gap) > self.settings.episode_gap

    def count_alert(self):
        if self.number is not None:
            self.alerts += 1
            self.moments.append((self.now[0], self.time))
        return self.number

    def outlier(self, score, warm):
        if score == math.inf or "outlier" not in self.settings.page_on:
            return None
        floor = self.settings.page_floor or max(self.settings.min_score, 1)
        if self.refill and (scored := self.size - self.settings.min_samples + 1) > 0:
            stands_out = score / floor >= (4 + 1000 / scored**2) * self.refill_peak
            self.refill_peak = max(
                self.refill_peak * (1 - 0.5 / self.size), 1, 0 if stands_out else score / floor
            )
            warm = warm and stands_out
        return self.offer("outlier", score, floor) if warm else None

    def offer(self, reason, score, floor, label=None):
        """The page that an event with this score raises, if any."""
        debt, raised = self.debts.get(reason, (0, self.now))
        budget = self.settings.budget_span * len(set(self.settings.page_on) - {"silence"})
        debt = max(debt - elapsed(raised, self.now, budget) / budget, 0)
        if score < floor * 1.1 ** (debt * (1 + debt / 4)):
            return None
        if opens := self.number is None:
            self.number, self.alerts, self.pages, self.scores, self.moments = next(self.numbers), 0, 0, [], []
            self.own_labels = self.next_label if label is None else label
        self.stirred, self.joined = self.now, []
        self.scores.append(score)
        self.moments.append((self.now[0], self.time))
        if not (opens or score >= 4 * self.peaks[reason] or self.is_over(self.paged)):
            self.peaks[reason] = max(self.peaks[reason], score)
            return None
        self.debts[reason], self.peaks[reason], self.paged = (debt + 1, self.now), score, self.now
        self.pages += 1
        kind = "episode_opened" if opens else "episode_escalated"
        return {"kind": kind, "episode": self.number, "page": True, "reason": reason, "score": score}
