"""The odds behind each move. They are set so that the log resembles trivago's."""

import numpy as np

ARRIVAL = 0

# The odds of each next move, and of leaving, after each move. Moves are in the order of `Action`.
NEXT_MOVE = np.array(
    [
        # click, image, info, rating, deals, item, sort, filter, city, place, leave
        [35, 13, 2.5, 1.5, 1.5, 6.5, 3, 3.5, 25, 7, 0],  # on arrival
        [58, 18, 3.5, 3.5, 4, 3, 3.5, 4, 6, 2.5, 145],  # after a clickout
        [30, 38, 11, 8, 5, 1.5, 1, 2.5, 2, 0.5, 12],  # photos
        [26, 36, 8, 12, 13, 1, 1, 1, 1, 1, 8],  # info
        [26, 31, 17, 6, 15, 1, 1.5, 1, 1.5, 1, 10],  # rating
        [42, 32, 7, 3, 6, 2, 1, 2, 4, 1, 14],  # deals
        [48, 19, 2, 2, 6, 14, 3, 2, 4, 1, 5],  # search for a hotel
        [30, 20, 2, 1, 1, 1, 28, 11, 4, 2, 5],  # sort
        [28, 20, 2, 1, 1, 1, 11, 36, 4, 2, 5],  # filter
        [31, 17, 2, 3, 1.5, 3, 16, 12, 11, 4, 10],  # search for a city
        [33, 22, 4, 4, 1, 1, 12, 10, 6, 8, 4],  # search for a place
    ]
)
LEAVING_EMPTY_HANDED = 0.46  # multiplies the odds of leaving before any clickout
ANOTHER_CITY = 0.5  # of later searches for a city; the rest change the dates
PICKS_AN_ORDER = 0.65  # of those who open the sort menu
TURNS_THE_PAGE = 0.2  # per move, from the last five hotels of a page

# Which hotel a move goes to, in log odds on top of the visitor's liking.
TOP_OF_THE_LIST = 0.65
SCROLLING_ON = 2.2  # for the hotel below the one last touched, fading down the page
STAYING = 3.8  # for the hotel last touched, when the move is of another kind
REPEATING = 1.4  # and when it is of the same kind
SHORTLISTED = 0.8  # for a hotel touched earlier

# The median seconds before each kind of move, in the order of `Action`.
PAUSE = np.array([0, 35, 18, 10, 12, 10, 60, 12, 10, 60, 40])
SAME_SECOND = 0.87  # of photos: the site logs them in batches, ten seconds apart
