"""No one visitor decides anything."""

MOST_CLICKS = 20  # a visitor with more counts only as much as one with so many
