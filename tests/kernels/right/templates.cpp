// Right kernels in C++.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace rows
{

template <typename T> void softmax(const T *x, T *out, long count, long n)
{
    std::vector<T> e(n);
    for (long i = 0; i < count; i++, x += n, out += n) {
        T max = *std::max_element(x, x + n);
        std::transform(x, x + n, e.begin(), [=](T v) { return std::exp(v - max); });
        T sum = std::accumulate(e.begin(), e.end(), T{0});
        std::transform(e.begin(), e.end(), out, [=](T v) { return v / sum; });
    }
}

template <int Lanes, typename T> T sum(const T *x, long n)
{
    T lanes[Lanes] = {};
    for (long j = 0; j < n; j++)
        lanes[j % Lanes] += x[j];
    return std::accumulate(lanes, lanes + Lanes, T{0});
}

} // namespace rows

struct LeakyRelu {
    float slope;

    void operator()(const float *x, float *out, long n) const
    {
        std::transform(x, x + n, out,
                       [this](float v) { return std::max(v, 0.0F) + slope * std::min(v, 0.0F); });
    }
};
