"""A campaign's result in plain sentences."""

import math
from collections.abc import Iterator

import polars as pl

from churnlens.action.effect import Effect
from churnlens.wording import UNDEFINED, count, money, option, percent


def is_clear(effect: Effect) -> bool:
    return effect.low > 0 or effect.high < 0


def next_save_rate(effect: Effect) -> float:
    """The measured save rate as an option takes it: to two digits, and not below 0. Undefined if it may be chance."""
    if math.isnan(effect.save_rate) or not is_clear(effect):
        return math.nan
    return float(f"{max(effect.save_rate, 0.0):.2g}")


def headline(effects: list[Effect], event: str) -> str:
    """`event` names the outcome in a sentence: "churn", or "the rate of 'visit'"."""
    best = max(effects, key=lambda effect: (is_clear(effect), effect.saved / effect.contacted))
    who = "The campaign" if len(effects) == 1 else repr(best.group)
    if not is_clear(best):
        return f"The campaign made no clear difference to {event}."
    change = f"{'raised' if best.difference > 0 else 'lowered'} {event} by {abs(best.difference) * 100:.3g} points"
    return f"{who} {'worked' if best.saved > 0 else 'backfired'}: it {change}."


def effect_sentences(effect: Effect, event: str, control: str, wanted: bool) -> Iterator[str]:
    yield (
        f"In {effect.group!r} ({count(effect.contacted, 'customer')}) {event} was {percent(effect.contacted_rate, 2)}, "
        f"against {percent(effect.control_rate, 2)} in {control!r} ({effect.control:,}): "
        f"{_points(effect.difference, effect.low, effect.high)}."
    )
    if not is_clear(effect):
        if math.isnan(effect.detectable_effect):
            yield "These groups could not have shown even a large effect."
        else:
            yield f"Groups of this size reliably show only effects from {effect.detectable_effect * 100:.2g} points."
    if not math.isnan(effect.save_rate):
        yield _save_rate_sentence(effect, wanted)
    if not math.isnan(effect.value_kept):
        yield _money_sentence(effect)


def band_sentence(bands: pl.DataFrame) -> str:
    parts = [f"{band} {_points(*gap)}" for band, *gap in bands.select("band", "difference", "low", "high").iter_rows()]
    return f"By risk: {'; '.join(parts)}."


def _points(gap: float, low: float, high: float) -> str:
    if math.isnan(gap):
        return UNDEFINED
    return f"{gap * 100:+z.2f} points (95% range {low * 100:+z.2f} to {high * 100:+z.2f})"


def _save_rate_sentence(effect: Effect, wanted: bool) -> str:
    rate = (
        f"{percent(effect.save_rate)} (95% range {percent(effect.save_rate_low)} to {percent(effect.save_rate_high)})"
    )
    if effect.saved <= 0:
        return f"The save rate was {rate}, so there is no sign that this offer is worth repeating."
    if not is_clear(effect):
        return f"The save rate was {rate}. That may be chance, so it is no figure to plan with."
    kept = f"won about {effect.saved:,.0f} more" if wanted else f"kept about {effect.saved:,.0f} who would have left"
    return f"Contact {kept}, a save rate of {rate}. Next time use {option('save_rate', next_save_rate(effect))}."


def _money_sentence(effect: Effect) -> str:
    if math.isnan(effect.gain):
        return (
            f"The value kept is {money(effect.value_kept)} (95% range {money(effect.value_kept_low)} to "
            f"{money(effect.value_kept_high)}). Give {option('offer_cost')} for the gain after costs."
        )
    sentence = (
        f"After {money(effect.spend)} spent on offers it earned {money(effect.gain)} "
        f"(95% range {money(effect.gain_low)} to {money(effect.gain_high)})."
    )
    if math.isnan(effect.promised_gain):
        return sentence
    within = "within" if effect.gain_low <= effect.promised_gain <= effect.gain_high else "outside"
    return f"{sentence} The list promised {money(effect.promised_gain)}, which is {within} that range."
