"""What must hold inside the engine between steps."""

import numpy as np


def check_forest(model):
    driver = model._clustering.driver
    used = driver.engine.group_pool.used
    groups, branches = driver.storage.view("groups")[:used], driver.storage.view("branches")[:used]
    points, components = driver.storage.view("points"), driver.storage.view("components")
    assert groups["size"].sum() == len(model)
    assert groups["members"].sum() == len(model) - model.noise_count
    assert ((groups["cores"] > 0) == (groups["component"] >= 0)).all()
    assert (groups["home"] == groups["component"]).all()
    in_forest = np.flatnonzero(groups["cores"])
    roots = in_forest[branches["parent"][in_forest] < 0]
    assert (components["root"][groups["component"][roots]] == roots).all()
    assert len(roots) == model.cluster_count
    children = np.setdiff1d(in_forest, roots)
    parents = branches["parent"][children]
    assert (branches["rank"][children] > branches["rank"][parents]).all()
    assert np.isfinite(branches["rank"][children]).all()
    for witnesses, owners in (("own_witness", children), ("parent_witness", parents)):
        witness = points[branches[witnesses][children]]
        assert (witness["role"] == 3).all()
        assert (witness["group"] == owners).all()
