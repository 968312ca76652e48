"""Tables on their own, against SciPy."""

import pickle

import numpy as np
import pytest
from helpers import assert_follows, assert_names, message_of
from scipy import interpolate

import acausal as ac

pytestmark = pytest.mark.quick

SCIPY = {
    "linear": lambda x, y: interpolate.make_interp_spline(x, y, k=1),
    "previous": lambda x, y: interpolate.PPoly(y[None, :-1], x),
    "spline": interpolate.CubicSpline,
    "pchip": interpolate.PchipInterpolator,
    "akima": interpolate.Akima1DInterpolator,
}


def breakpoints(rng, count, is_equal):
    return np.linspace(-1, 2, count) if is_equal else np.cumsum(rng.uniform(0.1, 1, count)) - 1


@pytest.mark.parametrize("is_equal", [True, False])
@pytest.mark.parametrize("method", SCIPY)
def test_values_and_derivatives_are_scipys(method, is_equal):
    rng = np.random.default_rng(1)
    for count in (3, 4, 5, 40):
        x, y = breakpoints(rng, count, is_equal), rng.normal(size=count)
        table, at = ac.Table(x, y, method), rng.uniform(x[0], x[-1], 200)
        assert_follows(table(x), y, 1e-13)
        for order in range(3):
            expected = SCIPY[method](x, y)(at, nu=order)
            assert_follows(table.derivative(at, order=order), expected, 1e-10)


def test_chebyshev_is_the_polynomial_through_its_nodes():
    x = np.sort(np.cos(np.linspace(0, np.pi, 14))) + 3
    table, at = ac.Table(x, np.exp(x), "chebyshev"), np.linspace(2, 4, 50)
    polynomial = np.polynomial.Chebyshev.fit(x, np.exp(x), 13)
    for order in range(4):
        assert_follows(table.derivative(at, order=order), polynomial.deriv(order)(at), 1e-9)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("degree", [1, 3])
def test_several_axes_give_the_tensor_product(count, degree):
    rng = np.random.default_rng(count)
    axes = [breakpoints(rng, 5 + k % 2, k % 2) for k in range(count)]
    values = rng.normal(size=[len(x) for x in axes])
    table = ac.Table(axes, values, "linear" if degree == 1 else "spline")
    expected = tensor_spline(axes, values, degree)
    at = np.column_stack([rng.uniform(x[0], x[-1], 50) for x in axes])
    for order in np.eye(count + 1, count, dtype=int).tolist():
        assert_follows(table.derivative(*at.T, order=order), expected(at, nu=order), 1e-11)


def tensor_spline(axes, values, degree):
    knots = []
    for k, x in enumerate(axes):
        spline = interpolate.make_interp_spline(x, np.moveaxis(values, k, 0), degree)
        knots, values = [*knots, spline.t], np.moveaxis(spline.c, 0, k)
    return interpolate.NdBSpline(tuple(knots), values, degree)


@pytest.mark.parametrize("method", ["linear", "spline", "pchip", "akima"])
def test_the_policies_outside(method):
    x, y = [0, 1, 3, 4], [2, 0, 1, 5]
    line, held, periodic, strict = (
        ac.Table(x, y, method, outside) for outside in ("linear", "hold", "periodic", "error")
    )
    slopes = SCIPY[method](np.array(x), np.array(y))([0, 4], nu=1)
    assert_follows(line([-2, 7]), [2 - 2 * slopes[0], 5 + 3 * slopes[1]], 1e-12)
    assert held([-2, 7]).tolist() == [2, 5]
    assert_follows(periodic([-3.5, 10.5]), line([0.5, 2.5]), 1e-12)
    assert_names(message_of(lambda: strict(4.5), ac.DataError), "4.5", "0 to 4")


def test_units_and_falling_order():
    table = ac.Table([100, 50, 0], [4200, 3700, 3000], units=("percent", "mV"))
    assert table([0.25, 0.75]) == pytest.approx([3.35, 3.95])
    assert ac.Table([20, 40], [1, 2], units=("degC", None))("30 degC") == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([0, 1, 1, 2], [0, 1, 2, 3]), ["1"]),
        (([0, 1, 2], [0, 1]), ["3", "2"]),
        (([0, 1, 2], [0, np.nan, 1]), ["nan"]),
        (([0, 1], [0, 1], "splin"), ["spline"]),
        (([0, 1], [0, 1], "linear", "clamp"), ["hold"]),
        (([[0, 1], [0, 1, 2]], np.zeros((3, 2))), ["transpose"]),
    ],
)
def test_a_bad_table_says_why(arguments, words):
    message = message_of(lambda: ac.Table(*arguments, name="pump"), ac.DataError)
    assert_names(message.lower(), "pump", *words)


@pytest.mark.parametrize("smoothing", [0.05, True])
def test_smoothing_recovers_a_curve_and_its_slope(smoothing):
    x = np.linspace(0, 6, 300)
    noisy = np.sin(x) + np.random.default_rng(0).normal(0, 0.05, len(x))
    table = ac.Table(x, noisy, "spline", smoothing=smoothing)
    assert np.std(table(x) - np.sin(x)) < 0.02
    assert np.std(table.derivative(x) - np.cos(x)) < 0.1


@pytest.mark.parametrize("method", ["linear", "spline", "pchip", "akima", "chebyshev"])
def test_from_function_meets_its_tolerance(method):
    def bell(x):
        return 1 / (1 + 25 * (x - 0.7) ** 2)

    table, at = ac.Table.from_function(bell, (0, 2), 1e-5, method), np.linspace(0, 2, 100_001)
    assert abs(table(at) - bell(at)).max() < 1e-5
    assert len(table.values) < 2000


def test_from_function_with_two_axes():
    table = ac.Table.from_function(lambda x, y: np.exp(-x) * np.sin(3 * y), [(0, 1), (0, 2)], 1e-6)
    x, y = np.random.default_rng(3).uniform(0, 1, (2, 10_000)) * [[1], [2]]
    assert abs(table(x, y) - np.exp(-x) * np.sin(3 * y)).max() < 1e-6


def test_from_function_names_a_jump():
    message = message_of(lambda: ac.Table.from_function(np.floor, (0.2, 1.7)), ac.DataError)
    assert_names(message, "jumps", "near 1")


def test_scattered_points_are_gridded():
    x, y = np.random.default_rng(0).uniform(0, 1, (2, 400))
    table = ac.Table.from_points([x, y], np.sin(2 * x) + y**2, method="spline")
    at = np.linspace(0.1, 0.9, 30)
    assert_follows(table(at, at[::-1]), np.sin(2 * at) + at[::-1] ** 2, 1e-3)


def test_a_curve_and_a_map_from_files(tmp_path):
    (tmp_path / "iv.csv").write_text("Voltage [mV];Current [mA]\n700;2,5\n600;0,5\n0;0\n")
    curve = ac.Table.read(tmp_path / "iv.csv", x="Voltage", y="current")
    assert curve(0.65) == pytest.approx(1.5e-3)
    assert curve.units == ("V", "A")
    (tmp_path / "long.csv").write_text("w,tau,loss\n0,0,1\n0,5,2\n10,0,3\n10,5,8\n")
    (tmp_path / "grid.csv").write_text(",0,5\n0,1,2\n10,3,8\n")
    long = ac.Table.read(tmp_path / "long.csv", x=["w", "tau"], y="loss")
    for table in (long, ac.Table.read(tmp_path / "grid.csv")):
        assert table([5, 10], [2.5, 0]) == pytest.approx([3.5, 3])


def test_a_table_pickles_and_ignores_later_changes_to_its_data():
    y = np.array([1.0, 2, 5])
    table = ac.Table([0, 1, 2], y)
    y[:] = 0
    assert pickle.loads(pickle.dumps(table))(1.5) == table(1.5) == 3.5


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_plot_shows_the_data(count, tmp_path):
    values = np.random.default_rng(0).normal(size=[5] * count)
    figure = ac.Table([np.arange(5)] * count, values, "spline").plot(file=tmp_path / "table.png")
    data = next(line for line in figure.axes[0].lines if line.get_marker() == "o")
    assert data.get_ydata().tolist() == values[:, *[0, 2][: count - 1]].tolist()
    assert (tmp_path / "table.png").stat().st_size > 0


@pytest.mark.parametrize("outside", ["linear", "hold", "periodic"])
@pytest.mark.parametrize("method", [*SCIPY, "chebyshev"])
def test_the_integral_is_that_of_the_values(method, outside):
    table = ac.Table([0, 1, 2.5, 3, 4], [2, 0, 1, 5, 3], method, outside)
    edges = np.linspace(-3, 9, 24 * 500 + 1)
    expected = np.cumsum(table((edges[1:] + edges[:-1]) / 2) * np.diff(edges))
    assert_follows(table.integral(-3, edges[1:]), expected, 1e-6)


def test_later_periods_keep_their_breakpoints():
    table = ac.Table([0, 0.1, 0.2, 0.3], [1, 2, 3, 1], "previous", "periodic")
    assert table(np.arange(300) / 10).tolist() == [1, 2, 3] * 100


def test_from_function_with_units():
    ranges = "0 degC", "373.15 K"
    table = ac.Table.from_function(lambda celsius: 40 * celsius, ranges, units=("degC", "uV"))
    assert table.axes[0][[0, -1]] == pytest.approx([273.15, 373.15])
    assert table(323.15) == pytest.approx(2e-3)
    assert ac.Table.from_function(np.square, ("0 rpm", "60 rpm")).units[0] == "rad/s"


def test_from_function_with_a_function_that_misreads_arrays():
    table = ac.Table.from_function(lambda x: x / np.linalg.norm(np.append(x, 1)), (0, 2))
    assert table(0.75) == pytest.approx(0.6, abs=1e-6)
