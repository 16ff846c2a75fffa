// Only the host's side of this file refers to the other's kernel and variable.
#include "values.h"

extern __constant__ int offset;
__global__ void call(int*);

int main() {
  set(&offset, 3);
  printf("%d", result_of(call, 1));
}
