#include <algorithm>

void sort(int64_t* x, int64_t n) { std::sort(x, x + n); }
