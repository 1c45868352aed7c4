import pytest

from rewardmodel.evaluation.learning_curve import forecast


def test_a_power_law_is_extended_exactly():
    found = forecast({size: 1 - 2 / size**0.5 for size in (100, 200, 400)}, 1200)
    assert (found.gain, found.low, found.high) == pytest.approx((0.05, 0.05, 0.05))


def test_noise_widens_the_range():
    found = forecast({100: 0.7, 200: 0.8, 300: 0.76, 400: 0.82}, 100)
    assert 0 <= found.low < found.gain < found.high < 0.05


def test_a_curve_that_falls_forecasts_no_gain_and_two_points_no_forecast():
    assert forecast({100: 0.8, 200: 0.79, 300: 0.75}, 100).gain == 0
    assert forecast({100: 0.7, 200: 0.8}, 100) is None
