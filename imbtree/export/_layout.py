"""Where the boxes of a picture go, in a given width. Lengths are in points.

A box's children stand beside it (sideways) or in a row below it (top-down). Without room for that
they are listed under it and indented, so a narrow picture grows longer and keeps its font.
"""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from imbtree.export._diagram import Box

FONT, SMALL_FONT = 9, 8
LINE, PAD, LINK = 10, 4, 16
_INDENT, _SPACING, _MARGIN = 9, 2, 3
_NARROWEST, _ONE_LINE = 70, 130  # text of up to these widths is never broken, or only if need be

Measure = Callable[[str, float], float]  # a text's width in a font size


def wrap(text: str, width: float, measure: Measure, size: float = FONT) -> list[str]:
    """Break a text at spaces, and within a word only if that is too wide by itself."""
    lines: list[str] = []
    for word in text.split(" "):
        if lines and measure(joined := f"{lines[-1]} {word}", size) <= width + 1e-6:
            lines[-1] = joined
            continue
        while len(word) > 1 and measure(word, size) > width + 1e-6:
            ends = accumulate(measure(letter, size) for letter in word)
            end = max(sum(x <= width for x in ends), 1)
            end = word.rfind("_", end // 2, end) + 1 or end
            lines.append(word[:end])
            word = word[end:]
        lines.append(word)
    return lines


class Layout:
    """Each box's place and lines of text. Its `notes` are in small print, below or `is_inline`.

    Children are listed unless each gets `ease` times the width that it can make do with.
    """

    def __init__(
        self,
        boxes: list[Box],
        notes: list[list[str]],
        measure: Measure,
        is_top_down: bool,
        ease: float = 1,
    ) -> None:
        self.boxes, self._notes, self._measure = boxes, notes, measure
        self.is_top_down, n = is_top_down, len(boxes)
        self.left, self.top, self.width, self.height = np.zeros((4, n))
        self.is_listed, self.is_inline = np.zeros((2, n), bool)
        self.lines: list[list[str]] = [[]] * n
        self.notes: list[list[str]] = [[]] * n
        # The widths that a box would like and can make do with, and the same for its subtree.
        self._own, self._least = np.transpose([self._widths(i) for i in range(n)])
        self._least *= ease
        self.wanted, self.needed, self._levels = self._own.copy(), self._least.copy(), np.zeros(n)
        for i in reversed(range(n)):
            if children := boxes[i].children:
                wanted = self.wanted[children]
                self.wanted[i] = (
                    max(self._own[i], (wanted + PAD).sum() - PAD)
                    if is_top_down
                    else self._own[i] + LINK + wanted.max()
                )
                self.needed[i] = max(self._least[i], _INDENT + self.needed[children].max())
                self._levels[i] = 1 + self._levels[children].max()

    def _widths(self, i: int) -> tuple[float, float]:
        text = self.boxes[i].condition
        whole = self._measure(text, FONT)
        word = max(self._measure(word, FONT) for word in text.split(" "))
        note = max(self._measure(note, SMALL_FONT) for note in self._notes[i])
        own = whole if whole <= _ONE_LINE else max(whole / 2 + 20, word)
        least = min(own, max(whole / 2.5, word, _NARROWEST))
        return max(own, note) + 2 * PAD, max(least, note) + 2 * PAD

    def place(self, i: int, left: float, top: float, room: float) -> float:
        """Place a subtree from a corner, no wider than `room`, and return its lower edge."""
        children = self.boxes[i].children
        self.left[i], self.top[i] = left, top
        if not children:
            return top + self._fill(i, room, self.is_listed[i])
        needed, wanted = self.needed[children], self.wanted[children]
        if self.is_top_down and (spare := room + PAD - (needed + PAD).sum()) >= -1e-6:
            extra = np.maximum(wanted - needed, 1e-6)
            rooms = needed + extra * spare / extra.sum()
            lefts, top = left + np.cumsum(rooms + PAD) - rooms - PAD, top + self._fill(i, room)
            places = zip(children, lefts, rooms, strict=True)
            bottom = max([self.place(child, x, top + LINK, width) for child, x, width in places])
            middle = (self.left + self.width / 2)[[children[0], children[-1]]].mean()
            self.left[i] = np.clip(middle - self.width[i] / 2, left, left + room - self.width[i])
            return bottom

        spare = room - LINK - needed.max() + 1e-6
        if not self.is_top_down and spare >= self._least[i]:
            height = self._fill(i, min(self._own[i], spare))
            step = self.width[i] + LINK
            bottom = max(self._stack(children, left + step, top, room - step), top + height)
            middle = (self.top + self.height / 2)[[children[0], children[-1]]].mean()
            self.top[i] = np.clip(middle - height / 2, top, bottom - height)
            return bottom

        self.is_listed[children] = True
        step = min(_INDENT, room / 2 / self._levels[i], room / (self._levels[i] + 1))
        top += self._fill(i, room, may_inline=True) + _SPACING
        return self._stack(children, left + step, top, room - step)

    def _stack(self, children: list[int], left: float, top: float, room: float) -> float:
        for child in children:
            top = self.place(child, left, top, room) + _SPACING
        return top - _SPACING

    def _fill(self, i: int, room: float, may_inline: bool = False) -> float:
        """Break a box's text to fit, and return its height."""
        measure, note = self._measure, "  ".join(self._notes[i])
        room = (room if may_inline else min(room, self._own[i])) - 2 * PAD
        lines = self.lines[i] = wrap(self.boxes[i].condition, room, measure)
        inline = measure(lines[-1], FONT) + 2 * PAD + measure(note, SMALL_FONT)
        self.is_inline[i] = may_inline and inline <= room
        parts = [note] if measure(note, SMALL_FONT) <= room else self._notes[i]
        self.notes[i] = [line for part in parts for line in wrap(part, room, measure, SMALL_FONT)]
        widths = [measure(x, FONT) for x in lines] + [measure(x, SMALL_FONT) for x in self.notes[i]]
        self.width[i] = max(*widths, inline * self.is_inline[i]) + 2 * PAD
        self.height[i] = LINE * (len(widths) - self.is_inline[i]) + _MARGIN
        return self.height[i]

    def link(self, i: int) -> list[tuple[float, float]]:
        """Return the four points of the curve from a box's parent to the box."""
        parent = self.boxes[i].parent
        x, y, width, height = (a[parent] for a in (self.left, self.top, self.width, self.height))
        end = self.left[i], self.top[i] + self.height[i] / 2
        if self.is_listed[i]:
            x += min(_INDENT, end[0] - x) / 2
            return [(x, y + height), (x, end[1]), (x, end[1]), end]
        if self.is_top_down:
            x, end = x + width / 2, (end[0] + self.width[i] / 2, self.top[i])
            return [(x, y + height), (x, end[1] - LINK / 2), (end[0], end[1] - LINK / 2), end]
        x, y = x + width, y + height / 2
        return [(x, y), (x + LINK / 2, y), (x + LINK / 2, end[1]), end]
