"""Which goal a log can support."""

from ranker.bundle.payoff import Goal
from ranker.errors import AhaError
from training.dataset.split import Census
from training.settings import Settings

FEWEST_BOOKINGS = 20  # for a goal that was asked for
ENOUGH_BOOKINGS = 100  # for bookings to be the default


class TooFewBookingsError(AhaError):
    """The log has the right kind, so a longer one will do."""


def choose_goal(settings: Settings, census: Census) -> Goal:
    goal = settings.goal
    if goal == "auto":
        return "bookings" if census.bookings >= ENOUGH_BOOKINGS else "clicks"
    usable, what = (
        (census.valued, "bookings with a value") if goal == "value" else (census.bookings, "bookings")
    )
    if goal == "clicks" or usable >= FEWEST_BOOKINGS:
        return goal
    lesser = "bookings" if census.bookings >= FEWEST_BOOKINGS else "clicks"
    problem = f"goal={goal} needs {FEWEST_BOOKINGS} {what} that follow a click on their hotel, and there are"
    if usable:
        raise TooFewBookingsError(f"{problem} {usable}. Use a longer log, or set goal={lesser}.")
    raise AhaError(
        f"{problem} none. Record each as a `booking` event with its `value`, name your own action or columns "
        f"for them in the site file, or set goal={lesser}."
    )
