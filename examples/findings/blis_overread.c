/* BLIS 0.9.0's "haswell" sgemm reads past a 2 by 2 C when beta is not 0. With C at the end of a
 * page, this crashes:  cc blis_overread.c -lblis && ./a.out */
#include <cblas.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    float a[] = {1, 2}, b[] = {3, 4}, *c = (float *)(pages + page) - 4;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 1, 1, a, 1, b, 2, 1, c, 2);
    return 0;
}
