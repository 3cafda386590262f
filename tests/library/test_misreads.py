"""Calls whose arguments do not mean what their numbers say."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from incdbscan import IncrementalDBSCAN, SlidingWindow, Stream
from incdbscan.sklearn import DBSCAN

FRAME = pd.DataFrame({"x": [0.0, 0.0], "y": [5.0, 5.0]})


@pytest.mark.parametrize(
    "names", [("lon", "lat"), ("LONGITUDE", "Latitude"), ("pickup_lng", "pickupLat"), ("at.lon", "y")]
)
def test_longitude_first_is_refused_with_the_right_order(names):
    frame, model = pd.DataFrame([[20.0, 60.0]], columns=names), IncrementalDBSCAN(100, metric="geo")
    calls = [model.insert, model.predict, SlidingWindow(model).push, DBSCAN(metric="haversine").fit]
    for call in [*calls, lambda _: Stream(features=names, eps=1, metric="geo")]:
        with pytest.raises(ValueError, match=f"latitude first.*{names[1]}.*{names[0]}"):
            call(frame)
    assert len(model.insert(frame[list(names[::-1])]).inserted) == 1


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table])
def test_the_columns_of_a_frame_are_remembered_and_checked(kind):
    model = IncrementalDBSCAN(1, 2)
    model.insert(kind(FRAME))
    model, swapped = pickle.loads(pickle.dumps(model)), kind(FRAME[["y", "x"]])
    for call in (model.predict, model.outlier_scores, model.insert, model.update, SlidingWindow(model).push):
        with pytest.raises(ValueError, match=r"columns \['y', 'x'\], but .* \['x', 'y'\]"):
            call(swapped)
    with pytest.raises(ValueError, match="columns"):
        model.insert_one(FRAME[["y", "x"]].iloc[0])
    assert model.predict(kind(FRAME)).tolist() == model.predict([[0, 5]] * 2).tolist() == [0, 0]
    assert (len(model), model.feature_names) == (2, ("x", "y"))


def test_a_refused_frame_leaves_no_names():
    model = IncrementalDBSCAN()
    with pytest.raises(ValueError, match="ids"):
        model.insert(FRAME, ids=[1])
    assert model.feature_names is None


@pytest.mark.parametrize("name", ["times", "ids", "weights", "deletes"])
def test_masked_columns_are_refused(name):
    window, columns = SlidingWindow(IncrementalDBSCAN(), duration=5), {"times": [1, 2], "ids": [1, 2]}
    values = [False, True] if name == "deletes" else [1, 2]
    with pytest.raises(ValueError, match=f"{name} has masked cells"):
        window.push([[0], [1]], **columns | {name: np.ma.array(values, mask=[False, True])})
    assert len(window.model) == 0


def test_masked_rows_are_refused_in_a_list_and_by_the_estimator():
    masked = np.ma.array([[0.0], [1.0]], mask=[[False], [True]])
    for call in (lambda: IncrementalDBSCAN().insert(list(masked)), lambda: DBSCAN().fit(masked)):
        with pytest.raises(ValueError, match="masked cells"):
            call()


def test_partial_fit_refuses_other_parameters_than_it_began_with():
    clusterer = DBSCAN(eps=1, min_samples=2).partial_fit([[0], [4]]).set_params(eps=5)
    with pytest.raises(ValueError, match="eps changed"):
        clusterer.partial_fit([[8]])
    assert clusterer.fit([[0], [4]]).set_params(n_jobs=2).partial_fit([[8]]).labels_.tolist() == [0, 0, 0]
