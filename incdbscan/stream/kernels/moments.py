"""Spans between a moment and a step."""

from incdbscan.engine.jit import inline
from incdbscan.stream.kernels.output_state import Moment
from incdbscan.stream.kernels.state import EventStep, Span


@inline
def set_moment(moment: Moment, step: EventStep) -> None:
    moment.step, moment.clock = step.number, step.clock


@inline
def since(moment: Moment, step: EventStep, span: Span) -> int:
    """In the unit of `span`."""
    return step.clock - moment.clock if span.in_time else step.number - moment.step


@inline
def is_over(span: Span, moment: Moment, step: EventStep) -> bool:
    return since(moment, step, span) > span.length
