"""Learning on images: CRFs on the GrabCut pictures, and the cost of pseudo-likelihood."""

import numpy as np

import fgraph as fg

from .harness import DATA, duration, header, job, race, row, timed

PICTURES = ["banana1", "flower", "llama", "sheep", "stone2", "teddy"]


def picture(name, step):
    """Return features [rows, columns, 2] that mean the same in every picture, and the true labels.

    They are the log odds of each pixel's colour, from histograms inside and outside the user's box, and the
    distance from the middle of that box.
    """
    from PIL import Image

    folder = DATA / "vision" / "grabcut"
    colours = np.asarray(Image.open(folder / f"{name}.png").convert("RGB"))[::step, ::step] // 32
    truth = np.asarray(Image.open(folder / f"{name}-gt.png").convert("L"))[::step, ::step] > 127
    x0, y0, x1, y1 = np.loadtxt(folder / f"{name}-bbox.txt") / step
    y, x = np.indices(truth.shape)
    across, down = (2 * x - x0 - x1) / (x1 - x0), (2 * y - y0 - y1) / (y1 - y0)
    inside, bins = np.maximum(abs(across), abs(down)) <= 1, (colours * [64, 8, 1]).sum(axis=-1)
    near, far = (np.bincount(bins[part], minlength=512) / part.sum() + 1e-4 for part in (inside, ~inside))
    return np.dstack([np.log(near / far)[bins], np.hypot(across, down)]), truth.astype(int)


def one_pixel_at_a_time(features):
    model = fg.LogLinear()
    x = model.add_variables("x", features.shape[:2])
    model.add_features([x], [0, 1], inputs=np.dstack([np.ones(x.shape), features]), weights="site")
    return model


def held_out_errors(step):
    """Train on three pictures and label the other three, both ways round. Return each model's shares of errors."""
    X, y = zip(*(picture(name, step) for name in PICTURES))
    models = {
        "per pixel": fg.LogLinearCRF(one_pixel_at_a_time, objective="pseudo"),
        "GridCRF": fg.GridCRF(),
        "DRF": fg.DiscriminativeRandomField(),
    }
    errors = {name: np.zeros(len(X)) for name in models}
    for name, model in models.items():
        for train, test in (slice(0, None, 2), slice(1, None, 2)), (slice(1, None, 2), slice(0, None, 2)):
            found = model.fit(X[train], y[train]).predict(X[test])
            found = [labels["x"] for labels in found] if name == "per pixel" else found
            errors[name][test] = [(ours != truth).mean() for ours, truth in zip(found, y[test])]
    return errors


@job
def learning_segmentation():
    """wrongly labelled pixels in GrabCut pictures that training did not see, at a quarter of their width"""
    header("Model", *PICTURES, "Mean")
    for name, errors in held_out_errors(step=4).items():
        row(name, *(f"{share:.2%}" for share in (*errors, errors.mean())))


@job
def learning_pseudo_likelihood():
    """one gradient of an Ising model's pseudo-likelihood"""
    header("Pixels", "Setting up", "Gradient", "For each pixel")
    for side in (30, 125, 250, 500, 1000):
        model = fg.LogLinear()
        x = model.add_variables("x", (side, side), states=(-1, 1))
        image = np.random.default_rng(0).choice([-1, 1], (1, side, side))

        def set_up(model=model, x=x, image=image):
            model.add_features([x], [-1, 1], weights="field")
            for pair in [x[:-1], x[1:]], [x[:, :-1], x[:, 1:]]:
                model.add_features(pair, [[1, -1], [-1, 1]], weights="coupling")
            return model.objective(image, objective="pseudo")

        setting_up, objective = timed(set_up)
        ((seconds, _),) = race(lambda objective=objective: objective([0.1, 0.3]), rounds=15)
        if side > 30:  # the first only loads what is needed
            row(f"{side**2:,}", duration(setting_up), duration(seconds), f"{seconds / side**2 * 1e9:.0f} ns")
