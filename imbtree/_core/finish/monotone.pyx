"""Makes a binary tree's leaf values rise or fall with the columns that are constrained.

Two leaves are neighbours if a row can pass from one to the other by a step in such a column.
Neighbours in the wrong order are pooled at their weighted mean: this is the generalised
pool-adjacent-violators algorithm. A row that is split among leaves has all of them as its own, so
that any mixture keeps the order too. The pairs can be too many to keep, and are found on demand.
"""

cimport cython
from libc.math cimport INFINITY

from ..platform.common cimport LEAF, PRESENCE, THRESHOLD
from ..platform.thresholds cimport cutoff_for
from ..platform.vectors cimport enqueue


@cython.final
cdef class LeafPooler:
    def __cinit__(self, TreeBuilder tree not None):
        self.tree = tree
        self.paths.resize(tree.problem.directions.size())
        self.is_bounded.resize(tree.problem.directions.size())

    cdef int make_monotone(
        self, vector[int]& nodes, const double* weights, double* values
    ) except -1 nogil:
        """Change the leaves' `values`. Both arrays follow `nodes`, as `list_subtree` lists them."""
        cdef int i, higher, n = nodes.size(), n_numbered = 1
        cdef vector[int] pending  # a node to enter, or the complement of one to leave
        cdef Vertex* vertex
        self.vertices.resize(n)
        self.bounds.clear()
        self.bounds.resize(n)
        for i in range(n):
            vertex = &self.vertices[i]
            vertex.test, vertex.first_child = &self.tree.nodes[nodes[i]].test, n_numbered
            vertex.pool, vertex.value, vertex.weight = i, values[i], weights[i]
            vertex.peak, vertex.rest = i, -INFINITY
            if vertex.test.kind != LEAF:
                self.vertices[n_numbered].parent = self.vertices[n_numbered + 1].parent = i
                n_numbered += 2
        pending.push_back(0)
        while not pending.empty():  # a leaf comes after all its lower neighbours
            i = pending.back()
            pending.pop_back()
            if i < 0:
                self.summarise(~i, 0)
            elif self.vertices[i].test.kind == LEAF:
                self.settle(i)
            else:
                higher = self.higher_child(i)
                pending.push_back(~i)
                pending.push_back(higher)
                pending.push_back(sibling(higher))
        for i in range(n):
            values[i] = self.vertices[self.pool_of(i)].value
        return 0

    cdef int settle(self, int leaf) except -1 nogil:
        """Pool a leaf with the highest pool below it, for as long as that is too high.

        Earlier pools only ever fall, so a bound stays true, and is tightened when it matters.
        """
        cdef priority_queue[Bound]* bounds = &self.bounds[leaf]
        cdef Vertex* vertices = self.vertices.data()
        cdef int member, other
        enqueue(bounds[0], Bound(INFINITY, leaf))
        while not bounds.empty() and bounds.top().first > vertices[leaf].value:
            self.tree.problem.interrupt.poll()
            member = bounds.top().second
            bounds.pop()
            other = self.highest_below(member, leaf)
            if other:
                enqueue(bounds[0], Bound(vertices[other].value, member))
                if bounds.top().first == vertices[other].value > vertices[leaf].value:
                    self.absorb(leaf, other)
        return 0

    cdef int absorb(self, int pool, int other) except -1 nogil:
        cdef Vertex* low = &self.vertices[pool]
        cdef Vertex* high = &self.vertices[other]
        low.weight += high.weight
        cdef double part = high.weight / low.weight if low.weight > 0 else 0.5
        low.value = min(low.value + part * (high.value - low.value), high.value)
        high.pool = pool
        if self.bounds[pool].size() < self.bounds[other].size():
            self.bounds[pool].swap(self.bounds[other])
        while not self.bounds[other].empty():
            enqueue(self.bounds[pool], self.bounds[other].top())
            self.bounds[other].pop()
        return 0

    cdef int pool_of(self, int leaf) noexcept nogil:
        cdef Vertex* vertices = self.vertices.data()
        while vertices[leaf].pool != leaf:
            vertices[leaf].pool = vertices[vertices[leaf].pool].pool
            leaf = vertices[leaf].pool
        return leaf

    cdef void summarise(self, int node, int pool) noexcept nogil:
        """Tighten a node's bounds from its children's. The growing `pool` has no bound yet."""
        cdef Vertex* vertex = &self.vertices[node]
        cdef Vertex* children = &self.vertices[vertex.first_child]
        cdef int high = self.pool_of(children[0].peak), low = self.pool_of(children[1].peak)
        if low == pool or high != pool and self.vertices[low].value > self.vertices[high].value:
            high, low = low, high
        vertex.peak, vertex.rest = high, max(children[0].rest, children[1].rest)
        if low != high:
            vertex.rest = max(vertex.rest, self.vertices[low].value)

    cdef double top(self, int node, int pool) noexcept nogil:
        """What no pool below a node exceeds, other than `pool`."""
        cdef int peak = self.pool_of(self.vertices[node].peak)
        cdef double rest = self.vertices[node].rest
        return rest if peak == pool else max(rest, self.vertices[peak].value)

    cdef int highest_below(self, int leaf, int pool) except -1 nogil:
        """The highest pool, other than `pool`, of a leaf's lower neighbours; 0 if there is none."""
        cdef Vertex* vertices = self.vertices.data()
        cdef const Test* test
        cdef double standing = -INFINITY
        cdef int edge, node, child, column, best = 0
        self.trace(leaf)
        for edge in self.edges:
            column = vertices[vertices[edge].parent].test.column
            self.stack.push_back(sibling(edge))
            while not self.stack.empty():
                node = self.stack.back()
                self.stack.pop_back()
                if node < 0:
                    self.summarise(~node, pool)
                    continue
                if self.top(node, pool) <= standing:
                    continue
                test, child = vertices[node].test, vertices[node].first_child
                if test.kind == LEAF:
                    best = self.pool_of(node)
                    standing = vertices[best].value
                    continue
                self.stack.push_back(~node)
                if test.column == column:  # only this side touches the edge
                    self.stack.push_back(self.higher_child(node))
                else:
                    child += self.top(child, pool) > self.top(child + 1, pool)  # the likelier first
                    if self.meets_path(child):
                        self.stack.push_back(child)
                    if self.meets_path(sibling(child)):
                        self.stack.push_back(sibling(child))
        while leaf:
            leaf = vertices[leaf].parent
            self.paths[vertices[leaf].test.column] = self.is_bounded[vertices[leaf].test.column] = 0
        return best

    cdef int trace(self, int leaf) except -1 nogil:
        """File a leaf's path by column, and list its lower edge in each constrained one."""
        cdef const Test* test
        cdef int parent, node = leaf
        self.edges.clear()
        while node:
            parent = self.vertices[node].parent
            test = self.vertices[parent].test
            self.vertices[node].next_on_column = self.paths[test.column]
            self.paths[test.column] = node
            if test.kind == PRESENCE:  # a gap has no place in the order
                self.is_bounded[test.column] |= branch_of(node)
            elif self.tree.problem.directions[test.column] and node == self.higher_child(parent):
                if not self.is_bounded[test.column]:
                    self.edges.push_back(node)
                self.is_bounded[test.column] = True
            node = parent
        return 0

    cdef int higher_child(self, int node) noexcept nogil:
        """The child whose values must not be the lower, or else the one for rows with a value."""
        cdef const Test* test = self.vertices[node].test
        cdef bint rises = test.kind != PRESENCE and self.tree.problem.directions[test.column] > 0
        return self.vertices[node].first_child + rises

    cdef bint meets_path(self, int node) noexcept nogil:
        """Whether a row may take the branch to a node, and each traced branch on that column."""
        cdef const Test* test = self.vertices[self.vertices[node].parent].test
        cdef const Test* traced
        cdef bint by_gap = takes(test.gap_branch, node), by_value = True
        cdef int other = self.paths[test.column]
        while other and (by_gap or by_value):
            traced = self.vertices[self.vertices[other].parent].test
            by_gap = by_gap and takes(traced.gap_branch, other)
            by_value = by_value and self.share_a_value(node, other)
            other = self.vertices[other].next_on_column
        return by_gap or by_value

    cdef bint share_a_value(self, int first, int second) noexcept nogil:
        """Whether some number or level takes the branches to both nodes."""
        cdef const Test* a = self.vertices[self.vertices[first].parent].test
        cdef const Test* b = self.vertices[self.vertices[second].parent].test
        if a.kind == PRESENCE and branch_of(first) or b.kind == PRESENCE and branch_of(second):
            return False
        if a.kind == PRESENCE or b.kind == PRESENCE:
            return True
        if a.kind == THRESHOLD:
            if branch_of(first) == branch_of(second):
                return True
            if branch_of(first):
                a, b = b, a
            return cutoff_for(b.threshold, b.ceiling) < cutoff_for(a.threshold, a.ceiling)
        cdef const int* listed = self.tree.listed.data()
        cdef Py_ssize_t i = a.first_listed, j = b.first_listed
        cdef Py_ssize_t a_end = i + a.n_listed, b_end = j + b.n_listed
        cdef bint in_a, in_b
        while i < a_end or j < b_end:
            in_a = i < a_end and (j == b_end or listed[i] >> 1 <= listed[j] >> 1)
            in_b = j < b_end and (i == a_end or listed[j] >> 1 <= listed[i] >> 1)
            if takes(listed[i] & 1 if in_a else a.unlisted_branch, first) and takes(
                listed[j] & 1 if in_b else b.unlisted_branch, second
            ):
                return True
            i, j = i + in_a, j + in_b
        return takes(a.unlisted_branch, first) and takes(b.unlisted_branch, second)


cdef inline int branch_of(int node) noexcept nogil:
    return (node - 1) & 1


cdef inline int sibling(int node) noexcept nogil:
    return node + 1 - 2 * branch_of(node)


cdef inline bint takes(int branch, int node) noexcept nogil:
    """Whether a row that goes down a branch, or down both if that is negative, reaches a node."""
    return branch < 0 or branch == branch_of(node)
