import pytest

from tests.benchmarks.reading import FIRST_WORD_S, READ_PER_S, WORDS_PER_S, Reading

WRITTEN_S = [FIRST_WORD_S + index / WORDS_PER_S for index in range(60)]


def test_a_reader_who_sees_each_word_as_it_is_written_never_waits():
    assert Reading(WRITTEN_S, whole=True).wait_ms == 0


def test_a_late_start_and_each_time_the_text_runs_out_count_as_waiting():
    start_s = FIRST_WORD_S + 1
    reading = Reading([start_s] * READ_PER_S + [start_s + 3] * 45, whole=True)

    assert reading.wait_ms == pytest.approx(1000 + 2000)


def test_words_that_come_late_but_before_the_reader_gets_to_them_cost_nothing():
    reading = Reading([*WRITTEN_S[:30], *[2.0] * 30], whole=True)

    assert reading.wait_ms == 0
    assert reading.late_ms[30] == pytest.approx(1100)
