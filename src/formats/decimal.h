/** Decimal numbers in text that has no terminator. */
#ifndef KA_FORMATS_DECIMAL_H
#define KA_FORMATS_DECIMAL_H

#include "base/common.h"

static inline bool ka_is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/** The double nearest to [sign] digits [point digits] [e [sign] digits], of any length. The caller
 * has checked the syntax. Characters that are not digits, `point` or `e` are passed over, so digits
 * may be grouped. */
double ka_decimal_value(const char *text, size_t length, char point);

enum { KA_DIGITS_SIZE = 20 };

/** The fewest digits that read back as `value`, which is finite and not negative, and of those the
 * nearest. Returns n such that `value` is 0.DIGITS times 10^n. */
int ka_decimal_shortest(double value, char digits[KA_DIGITS_SIZE]);

#endif
