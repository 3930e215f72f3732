/* Scales each row of a matrix to one length, with GLSL kernels on all cores, and checks it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "rows_cpu.h"
#include "rows_threads.h"

enum { ROWS = 101, COLUMNS = 1000, PARTS = 16 };
static const float LENGTH = 3;

static float *matrix, *sums; /* malloc aligns them to 16 bytes, as kernels need */
static const size_t matrix_bytes = sizeof(float[ROWS][COLUMNS]), sums_bytes = sizeof(float[ROWS]);

static double original(int row, int column) { return (row * 31 + column * 7) % 19 - 9; }

static void check(halbuild_status status) {
  if (status == HALBUILD_OK) return;
  fprintf(stderr, "halbuild status %d\n", status);
  exit(1);
}

static void scale_part(void *push, uint32_t part) {
  const halbuild_grid grid = halbuild_part(halbuild_workload(COLUMNS, ROWS, 1), part, PARTS);
  check(rows_run_scale(grid, sums, sums_bytes, matrix, matrix_bytes, *(rows_push_scale *)push));
}

int main(int argc, char **argv) {
  if (argc > 1) check(rows_cpu_force(argv[1]));
  matrix = malloc(matrix_bytes);
  sums = malloc(sums_bytes);
  if (!matrix || !sums) return 1;
  for (int i = 0; i < ROWS * COLUMNS; ++i) matrix[i] = (float)original(i / COLUMNS, i % COLUMNS);

  const rows_push_sum_squares push = {.columns = COLUMNS};
  check(rows_run_sum_squares(
      halbuild_workgroups(ROWS, 1, 1), matrix, matrix_bytes, sums, sums_bytes, push));

  halbuild_thread_pool *pool = halbuild_thread_pool_create(0);
  if (!pool) return 1;
  rows_push_scale scale = {.columns = COLUMNS, .length = LENGTH};
  halbuild_thread_pool_run(pool, scale_part, &scale, PARTS);
  halbuild_thread_pool_destroy(pool);

  int wrong = 0;
  for (int row = 0; row < ROWS; ++row) {
    double sum = 0;
    for (int column = 0; column < COLUMNS; ++column) sum += pow(original(row, column), 2);
    for (int column = 0; column < COLUMNS; ++column) {
      const double expected = original(row, column) * LENGTH / sqrt(sum);
      wrong += !(fabs(matrix[row * COLUMNS + column] - expected) < 1e-6);
    }
  }
  printf("%s: %d of %d wrong\n", rows_cpu_find("scale")->target->name, wrong, ROWS * COLUMNS);
  free(matrix);
  free(sums);
  return wrong != 0;
}
