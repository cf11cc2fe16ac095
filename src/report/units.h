/** Figures as people read them. */
#ifndef KA_REPORT_UNITS_H
#define KA_REPORT_UNITS_H

typedef struct ka_word {
    char text[48];
} ka_word;

/* Each gives "-" for NaN or a negative value. */
/** Three significant digits, in the largest unit that leaves at least 1. `units` ends at NULL. */
ka_word ka_word_scaled(double value, double step, const char *const *units);
ka_word ka_word_duration(double seconds);
ka_word ka_word_size(double bytes);
/** A rate in billions a second, with its share of the peak if that is known. */
ka_word ka_word_rate(double per_s, double peak_per_s);
/** "2.10x (2.05 to 2.14)". */
ka_word ka_word_speedup(double value, double low, double high);

#endif
