#include "base/random.h"
#include "base/text.h"
#include "unit.h"

#include <math.h>
#include <string.h>

TEST(shell_words_read_back_unchanged)
{
    ka_random random = {1};
    for (int round = 0; round < 2000; round++) {
        static const char alphabet[] = {'a', ' ', '\'', '"', '\\', '$', '\n', '-', '*'};
        char word[9] = "";
        for (int64_t i = ka_random_int(&random, 0, 8) - 1; i >= 0; i--)
            word[i] = KA_RANDOM_PICK(&random, alphabet);
        ka_text line = {0};
        ka_strings words = {0};
        ka_text_add_shell_word(&line, word);
        assert_int_equal(ka_strings_add_words(&words, line.data, NULL), KA_OK);
        assert_int_equal(words.count, 1);
        assert_string_equal(words.items[0], word);
        ka_strings_free(&words);
        ka_text_free(&line);
    }
}

TEST(an_open_quote_is_an_error)
{
    ka_strings words = {0};
    ka_error error;
    assert_int_equal(ka_strings_add_words(&words, "-DA='b c", &error), KA_INVALID);
    assert_non_null(strstr(error.message, "never closed"));
    ka_strings_free(&words);
}

TEST(reals_are_short_and_exact)
{
    char text[32];
    const double short_ones[] = {0.1, -0.0, 1e-4, 1e-5, 100000, 1e6, -2.5, 1.5e300, -INFINITY};
    for (int i = 0; i < KA_COUNT(short_ones); i++) {
        char expected[32];
        ka_format(expected, sizeof expected, "%g", short_ones[i]);
        assert_string_equal(ka_real_text(text, short_ones[i]), expected);
    }
    assert_string_equal(ka_real_text(text, 1234567), "1234567");
    assert_string_equal(ka_seconds_text(text, 0.254), "0.25 s");
    assert_string_equal(ka_seconds_text(text, 148.2), "148 s");
    assert_string_equal(ka_real_text(text, 0x1p-44), "5.684341886080802e-14");
    ka_random random = {2};
    for (int round = 0; round < 2000; round++) {
        double value = ldexp(ka_random_real(&random), (int)ka_random_int(&random, -900, 900)), read;
        assert_true(ka_parse_real(ka_real_text(text, value), &read));
        assert_true(read == value);
    }
}

TEST(numbers_must_be_whole_words_that_fit)
{
    int64_t whole;
    double real;
    assert_false(ka_parse_int("12x", &whole));
    assert_false(ka_parse_int("", &whole));
    assert_false(ka_parse_int("9223372036854775808", &whole));
    assert_false(ka_parse_real("1e999", &real));
    assert_false(ka_parse_real("1,5", &real));
}

TEST(only_near_misses_are_suggested)
{
    ka_suggestion near = {.typed = "sofmtax"}, far = {.typed = "zebra"};
    static const char *const names[] = {"max", "softmax", "log_softmax"};
    for (int i = 0; i < KA_COUNT(names); i++) {
        ka_suggestion_offer(&near, names[i]);
        ka_suggestion_offer(&far, names[i]);
    }
    assert_string_equal(ka_suggestion_hint(&near, ""), "; did you mean 'softmax'?");
    assert_string_equal(ka_suggestion_hint(&far, ""), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shell_words_read_back_unchanged),
        cmocka_unit_test(an_open_quote_is_an_error),
        cmocka_unit_test(reals_are_short_and_exact),
        cmocka_unit_test(numbers_must_be_whole_words_that_fit),
        cmocka_unit_test(only_near_misses_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
