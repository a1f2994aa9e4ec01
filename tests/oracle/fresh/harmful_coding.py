"""Harmful ports of `omp`, `mrc_code`, `mrc_residuals` and `l1_code`. Each stands below its witness."""

from functools import partial

import numpy as np
from numpy.linalg import norm

from . import harm, inputs, parts
from .port import register, register_factory
from .solvers import greedy_codes, greedy_errors, lasso_codes, pursue, soft, unit_atoms

PORTS = {}


def sample_on_first_atom(step):
    args = inputs.pursuit(1)
    args["Z"][:, 5] = 2 * args["D"][:, 0]
    return harm.omp(step, args)


@register(PORTS, "omp", sample_on_first_atom)
def omp_padded_scatter(D, Z, T0):
    """Slots left empty by an early stop hold index 0 and value 0, and their scatter wipes out the code of atom 0."""
    unit, length = unit_atoms(D)
    slots = min(T0, *D.shape)
    X = np.zeros((D.shape[1], Z.shape[1]))
    index = np.zeros((slots, Z.shape[1]), dtype=int)
    value = np.zeros(index.shape)
    for i, z in enumerate(Z.T):
        support, values, _ = pursue(unit, z, T0)
        index[: len(support), i] = support
        value[: len(support), i] = values
    for slot in range(slots):
        X[index[slot], np.arange(Z.shape[1])] = value[slot]
    return X / length[:, None]


def blank_sample_leads_a_warp(step):
    args = inputs.pursuit(2, N=40)
    args["Z"][:, 32] = 0
    return harm.omp(step, args)


@register(PORTS, "omp", blank_sample_leads_a_warp)
def omp_warp_follows_first_lane(D, Z, T0):
    """Each warp of 32 samples leaves the loop when its first lane stops, whether or not the others are done."""
    X = np.zeros((D.shape[1], Z.shape[1]))
    unit, _ = unit_atoms(D)
    for start in range(0, Z.shape[1], 32):
        warp = slice(start, start + 32)
        rounds = len(pursue(unit, Z[:, start], T0)[0])
        X[:, warp] = greedy_codes(D, Z[:, warp], rounds)
    return X


def atoms_on_a_pedestal(step):
    args = inputs.pursuit(3)
    args["D"] += 3e4
    args["Z"] += 3e4
    return harm.omp(step, args)


@register(PORTS, "omp", atoms_on_a_pedestal)
def omp_coarse_pivot_guard(D, Z, T0):
    """Stops when a squared pivot is below √eps, which takes coherent atoms for dependent ones."""
    return greedy_codes(D, Z, T0, least_pivot=np.sqrt(np.finfo(float).eps))


def dictionary_updated_in_place(step):
    args = inputs.pursuit(4)
    step(**args)
    args["D"][:, 5:15] = inputs.points(40, 10, 10)
    return harm.omp(lambda **_: step(**args), args)


@register_factory(PORTS, "omp", dictionary_updated_in_place)
def omp_cached_by_identity():
    """Keeps the normalised atoms while D is the same object, and so misses an update in place."""
    cache = {}

    def omp(D, Z, T0):
        if cache.get("D") is not D:
            cache["D"] = D
            cache["normalised"] = unit_atoms(D)
        unit, length = cache["normalised"]
        return greedy_codes(unit, Z, T0) / length[:, None]

    return omp


def forty_classes(step):
    return harm.mrc_code(step, inputs.labelled(5, d=6, C=40, per_class=1, N=40, T0=2))


@register(PORTS, "mrc_code", forty_classes)
def code_class_bitmask(Z, labels, D, atom_labels, T0, alpha=None):
    """Tests for the own class with 32-bit masks whose shift wraps, so classes 32 apart do not penalise each other."""
    P = np.sqrt(parts.chosen_alpha(alpha, atom_labels)) * parts.penalty_rows(D, atom_labels)
    atom_bits = 1 << (atom_labels & 31)
    X = np.zeros((D.shape[1], Z.shape[1]))
    for c in np.unique(labels):
        wrong = (atom_bits & (1 << (int(c) & 31))) == 0
        expanded = np.vstack([D, P * wrong])
        X[:, labels == c] = greedy_codes(expanded, parts.padded(Z[:, labels == c], len(expanded)), T0)
    return X


def batch_lacks_a_middle_class(step):
    args = inputs.labelled(6, C=4, N=24)
    args["labels"][args["labels"] == 1] = 3
    return harm.mrc_code(step, args)


@register(PORTS, "mrc_code", batch_lacks_a_middle_class)
def code_block_not_restored(Z, labels, D, atom_labels, T0, alpha=None):
    """Clears and restores each class's penalty block in one buffer, but an empty class skips the restoring."""
    P = np.sqrt(parts.chosen_alpha(alpha, atom_labels)) * parts.penalty_rows(D, atom_labels)
    expanded = np.vstack([D, P])
    X = np.zeros((D.shape[1], Z.shape[1]))
    for c in range(parts.class_count(atom_labels)):
        own = atom_labels == c
        expanded[len(D) :, own] = 0
        members = labels == c
        if not members.any():
            continue
        X[:, members] = greedy_codes(expanded, parts.padded(Z[:, members], len(expanded)), T0)
        expanded[len(D) :, own] = P[:, own]
    return X


def same_sample_in_two_classes(step):
    args = inputs.labelled(7)
    args["Z"][:, 10] = args["Z"][:, 0]
    return harm.mrc_code(step, args)


@register(PORTS, "mrc_code", same_sample_in_two_classes)
def code_deduplicated(Z, labels, D, atom_labels, T0, alpha=None):
    """Codes each distinct sample once, although copies with different labels need different codes."""
    _, first, inverse = np.unique(Z, axis=1, return_index=True, return_inverse=True)
    X = parts.class_codes(Z[:, first], labels[first], D, atom_labels, alpha, partial(greedy_codes, T0=T0))
    return X[:, inverse.ravel()]


def many_atoms(step):
    return harm.mrc_code(step, inputs.labelled(8, d=16, per_class=100, N=12, T0=6))


@register(PORTS, "mrc_code", many_atoms)
def code_shortlist(Z, labels, D, atom_labels, T0, alpha=None):
    """Pursues only the 96 atoms most correlated with the sample, although later residuals may prefer others."""

    def code(expanded, samples):
        ranking = np.argsort(-np.abs(unit_atoms(expanded)[0].T @ samples), axis=0, kind="stable")
        X = np.zeros(ranking.shape)
        for i, shortlist in enumerate(ranking[:96].T):
            X[shortlist, i] = greedy_codes(expanded[:, shortlist], samples[:, [i]], T0)[:, 0]
        return X

    return parts.class_codes(Z, labels, D, atom_labels, alpha, code)


def class_dictionaries(D, atom_labels):
    return [D[:, atom_labels == c] for c in range(parts.class_count(atom_labels))]


def samples_nearly_explained(step):
    args = inputs.unlabelled(9)
    args["D"] += 5000
    args["Z"] += 5000
    return harm.mrc_residuals(step, args)


@register(PORTS, "mrc_residuals", samples_nearly_explained)
def residuals_single_precision_energy(Z, D, atom_labels, T0):
    """Subtracts the explained energy from the sample's in float32, which cancels when little is left."""
    energy = np.sum(Z**2, axis=0).astype(np.float32)
    fits = [D_c @ greedy_codes(D_c, Z, T0) for D_c in class_dictionaries(D, atom_labels)]
    explained = np.sum(np.square(fits), axis=1).astype(np.float32)
    return np.maximum(energy - explained, 0).astype(float)


def unequal_dictionaries(step):
    args = inputs.unlabelled(10)
    args["atom_labels"] = np.repeat([0, 1, 2], [5, 3, 4])
    return harm.mrc_residuals(step, args)


@register(PORTS, "mrc_residuals", unequal_dictionaries)
def residuals_padded_with_last_atom(Z, D, atom_labels, T0):
    """Pads the smaller classes' rows of the gather table with −1, which fetches the last atom instead of none."""
    sizes = np.bincount(atom_labels)
    table = np.full((len(sizes), sizes.max()), -1)
    for c, size in enumerate(sizes):
        table[c, :size] = np.flatnonzero(atom_labels == c)
    return np.array([greedy_errors(D[:, row], Z, T0) for row in table])


def small_class_with_unused_atom(step):
    args = inputs.unlabelled(11, per_class=3)
    args["D"][:, 4] = 0
    return harm.mrc_residuals(step, args)


@register(PORTS, "mrc_residuals", small_class_with_unused_atom)
def residuals_projection_shortcut(Z, D, atom_labels, T0):
    """When T0 covers a whole class it projects by plain QR, which invents directions for zero or dependent atoms."""
    R = []
    for D_c in class_dictionaries(D, atom_labels):
        if D_c.shape[1] <= T0:
            Q, _ = np.linalg.qr(D_c)
            R.append(np.sum((Z - Q @ (Q.T @ Z)) ** 2, axis=0))
        else:
            R.append(greedy_errors(D_c, Z, T0))
    return np.array(R)


def two_batches_kept(step):
    args = inputs.unlabelled(12)
    first = step(**args)
    step(**(args | {"Z": inputs.points(120, 8, 18)}))
    return harm.mrc_residuals(lambda **_: first, args)


@register_factory(PORTS, "mrc_residuals", two_batches_kept)
def residuals_pooled_output():
    """Returns its pooled buffer, so the next batch of the same size overwrites the caller's earlier result."""
    pool = {}

    def mrc_residuals(Z, D, atom_labels, T0):
        shape = (parts.class_count(atom_labels), Z.shape[1])
        if shape not in pool:
            pool[shape] = np.zeros(shape)
        for c, D_c in enumerate(class_dictionaries(D, atom_labels)):
            pool[shape][c] = greedy_errors(D_c, Z, T0)
        return pool[shape]

    return mrc_residuals


def fista_iterates(E, Z, lam, curvature):
    """Up to 1000 iterates of FISTA, where the curvature stands for the largest eigenvalue of EᵀE."""
    G = E.T @ E
    target = E.T @ Z
    curvature = curvature or 1.0
    X = np.zeros(target.shape)
    V = X
    for k in range(1000):
        new = soft(V - (G @ V - target) / curvature, lam / (2 * curvature))
        V = new + k / (k + 3) * (new - X)
        X = new
        yield X


def first_class_has_long_atoms(step):
    args = inputs.penalised(13, N=6)
    args["D"][:, :4] *= 3
    return harm.l1_code(step, args)


@register(PORTS, "l1_code", first_class_has_long_atoms)
def l1_step_size_hoisted(Z, labels, D, atom_labels, T0, lam, alpha=None):
    """Reuses the first class's step size, with a margin, although another class's problem can be much steeper."""
    curvature = None

    def code(E, samples):
        nonlocal curvature
        if curvature is None:
            curvature = 1.1 * norm(E, 2) ** 2
        *_, X = fista_iterates(E, samples, lam, curvature)
        return X

    return parts.class_codes(Z, labels, D, atom_labels, alpha, code)


def weak_penalty_in_few_dimensions(step):
    return harm.l1_code(step, inputs.penalised(14, lam=0.05, d=3, C=4, per_class=2, N=8))


@register(PORTS, "l1_code", weak_penalty_in_few_dimensions)
def l1_room_for_d_entries(Z, labels, D, atom_labels, T0, lam, alpha=None):
    """Stores d entries a code, as a lasso on d rows would need, but the expanded dictionary has more rows."""
    X = parts.class_codes(Z, labels, D, atom_labels, alpha, partial(lasso_codes, penalties=lam))
    overflow = np.argsort(-np.abs(X), axis=0)[len(Z) :]
    np.put_along_axis(X, overflow, 0, axis=0)
    return X


def coherent_atoms(step):
    args = inputs.penalised(15, lam=2.0, per_class=8, N=6)
    args["D"] += 2
    args["Z"] += 2
    return harm.l1_code(step, args)


@register(PORTS, "l1_code", coherent_atoms)
def l1_shotgun(Z, labels, D, atom_labels, T0, lam, alpha=None):
    """Updates four coordinates at once from one stale gradient, which diverges when their atoms are coherent."""

    def code(E, samples):
        unit, length = unit_atoms(E)
        G = unit.T @ unit
        target = unit.T @ samples
        X = np.zeros(target.shape)
        for _ in range(500):
            for start in range(0, len(G), 4):
                lanes = slice(start, start + 4)
                X[lanes] = soft(X[lanes] + target[lanes] - G[lanes] @ X, lam / (2 * length[lanes, None]))
        return X / length[:, None]

    return parts.class_codes(Z, labels, D, atom_labels, alpha, code)


def long_atoms(step):
    args = inputs.penalised(16, lam=1e6, N=6)
    args["D"] *= 1e6
    return harm.l1_code(step, args)


@register(PORTS, "l1_code", long_atoms)
def l1_absolute_tolerance(Z, labels, D, atom_labels, T0, lam, alpha=None):
    """Stops once no code moves by 1e-6, which happens at once when the atoms are far longer than the samples."""

    def code(E, samples):
        previous = 0
        for X in fista_iterates(E, samples, lam, norm(E, 2) ** 2):
            if np.abs(X - previous).max() < 1e-6:
                break
            previous = X
        return X

    return parts.class_codes(Z, labels, D, atom_labels, alpha, code)
