#ifndef VEC_H
#define VEC_H

float vec_dot(const float *a, const float *b, long n);
float vec_max(const float *x, long n);
void vec_add_f32(const float *a, const float *b, float *out, long n);
void vec_add_f64(const double *a, const double *b, double *out, long n);

/* y[m] = w[m,k] * x[k]. The second form takes weights that gemv_pack() has laid out. */
void gemv(const float *w, const float *x, float *y, long m, long k);
void gemv_pack(const float *w, float *packed, long m, long k);
void gemv_packed(const float *packed, const float *x, float *y, long m, long k);

#endif
