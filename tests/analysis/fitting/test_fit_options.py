"""A fit brings its options to `validate` and `propagate`, as its file does."""

import warnings

import numpy as np
import pytest
from acausal.components import thermal as th
from pytest import approx

import acausal as ac

pytestmark = pytest.mark.quick

T = np.linspace(0, 1000, 41)


def box():
    m = ac.System("box")
    m.loss, m.air = th.HeatSource(Q_flow=0), th.TemperatureSource(T=300)
    m.case = th.HeatCapacitor(C=100, initial={"T": 280})
    m.sink = ac.Variants({"G": th.ThermalConductor(G=1), "R": th.ThermalResistor(R=2)})
    m.connect(m.loss.port, m.case.port, m.sink.port_a)
    m.connect(m.sink.port_b, m.air.port)
    return m


def record(kelvin, seed):
    noise = np.random.default_rng(seed).normal(0, 0.01, len(T))
    return ac.Experiment(T, measured={"case.T": kelvin + noise})


@pytest.fixture(scope="module")
def fit():
    m = box()
    options = {"variants": {"sink": "R"}, "initial": "steady", "inputs": {m.loss.Q_flow: 10}}
    return ac.fit(m, [record(320, 0)], ["sink.R"], parameters={"air.T": 290}, **options)


def test_validate_takes_the_fit(fit, tmp_path):
    fit.save(tmp_path / "fit.toml")
    test = record(320, 1)
    check = ac.validate(box(), [test], fit, limits={"case.T": 0.015})
    saved = ac.validate(box(), [test], **ac.read_config(tmp_path / "fit.toml"))
    assert check.passed and check.rmse["case.T"] == approx(saved.rmse["case.T"], rel=1e-12)
    assert ac.validate(box(), record(350, 1), fit, inputs={"loss.Q_flow": 20}).rmse["case.T"] < 0.02
    assert ac.validate(box(), record(330, 1), fit, inputs={"air.T": 300}).rmse["case.T"] < 0.02
    with pytest.warns(ac.ModelWarning, match="were fitted to the data"):
        ac.validate(box(), fit.experiments, fit)


@pytest.mark.parametrize("stop", [1, "steady"])
def test_propagate_takes_the_start_and_the_inputs(fit, stop):
    def final(**options):
        u = ac.propagate(box(), stop, fit, outputs=["case.T"], **options).final
        return u.mean["case.T"], u.std["case.T"]

    R, std = fit.parameters["sink.R"], fit.std["sink.R"]
    assert final() == approx((290 + 10 * R, 10 * std), rel=1e-6)
    assert final(parameters={"loss.Q_flow": 20}) == approx((290 + 20 * R, 20 * std), rel=1e-6)


def test_an_estimated_start_lies_between_the_fit_s_initial_and_the_run_s(tmp_path):
    m, file = box(), tmp_path / "fit.toml"
    tests = [record(300 + 15 * np.exp(-T / 100), seed) for seed in (0, 1)]
    fit = ac.fit(m, tests[0], {"initial(case.T)": 310}, initial="steady")
    fit.save(file)
    starts = [
        ac.simulate(m, 1, **ac.read_config(file))["case.T"][0],
        ac.validate(m, tests[1], fit).runs[0]["case.T"][0],
        ac.propagate(m, 1, fit, outputs=["case.T"]).mean["case.T"][0],
        ac.validate(m, tests[1], fit, initial={"case.T": 305}).runs[0]["case.T"][0],
        ac.validate(m, tests[1], fit, initial="steady").runs[0]["case.T"][0],
    ]
    assert starts == approx([315, 315, 315, 305, 300], abs=0.03)


def test_a_parameter_of_an_inactive_level_warns_once(fit):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ac.validate(box(), [record(320, 1), record(320, 2)], fit.parameters)
    assert [("has no effect" in str(w.message), w.filename) for w in caught] == [(True, __file__)]


def test_initial_overrides_a_start_in_any_copy_of_the_estimates():
    fit = ac.fit(box(), record(300 + 15 * np.exp(-T / 100), 0), {"initial(case.T)": 310})
    plain = {name: float(value) for name, value in fit.parameters.items()}
    assert ac.simulate(box(), 1, parameters=plain)["case.T"][0] == approx(315, abs=0.03)
    assert ac.simulate(box(), 1, parameters=plain, initial={"case.T": 305})["case.T"][0] == 305
    with pytest.warns(ac.ModelWarning, match=r"initial= overrides initial\(case.T\)"):
        settled = ac.simulate(box(), 1, parameters=plain, initial="steady")
    assert settled["case.T"][0] == approx(300)


@pytest.mark.parametrize("initial", ["steady", {"case.T": 305}])
def test_a_varied_start_overrides_initial(initial):
    runs = ac.sweep(box(), 1, {"initial(case.T)": [310, 320]}, initial=initial)
    assert runs["case.T"][:, 0] == approx([310, 320])


def test_a_varied_or_estimated_start_does_not_act_on_the_steady_state_before_it():
    m = ac.System("closed")
    m.a, m.b = (th.HeatCapacitor(C=100, initial={"T": kelvin}) for kelvin in (280, 320))
    m.wall = th.ThermalConductor(G=1)
    m.connect(m.a.port, m.wall.port_a)
    m.connect(m.wall.port_b, m.b.port)
    runs = ac.sweep(m, 1, {"initial(a.T)": [340]}, initial="steady")
    assert runs["b.T"][0, 0] == approx(300)
    test = ac.Experiment(T, measured={"a.T": 320 + 20 * np.exp(-T / 50)})
    fit = ac.fit(m, test, {"initial(a.T)": 310}, initial="steady")
    assert fit.parameters == approx({"initial(a.T)": 340})


class Cooling(ac.Component):
    rise = ac.Variable("K", start=1, difference=True)

    def equations(self):
        yield ac.der(self.rise) == -self.rise / ac.quantity("500 s")


def fit_start(*guess_and_bounds):
    test = ac.Experiment(T, measured={"rise": 8 * np.exp(-T / 500)})
    return ac.fit(Cooling(), test, {"initial(rise)": guess_and_bounds}).parameters["initial(rise)"]


def test_the_bounds_of_an_initial_difference_are_differences():
    assert fit_start("5 degC", "1 degC", "20 degC") == approx(8, rel=1e-5)


def test_exact_data_beyond_a_bound_give_no_warning_of_scipy():
    with pytest.warns(ac.ModelWarning) as caught:
        assert fit_start(280, 274.15, 293.15) == approx(274.15)
    assert {each.category for each in caught} == {ac.ModelWarning}
    assert "ends on a bound" in str(caught[-1].message)
