// Functions whose arguments and results take each kind of place that the C calling conventions have.

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct { int64_t first, second; } Longs;
typedef struct { double real; int32_t whole; } Mixed;
typedef struct { float x, y, z; } Floats;
typedef struct { int64_t words[5]; } Large;

#define MANY int8_t a, int16_t b, uint16_t c, int32_t d, int64_t e, bool f, int8_t g, int16_t h, int32_t i, int8_t j, \
  float k, double l, float m, double n, float o, double p, float q, double r, float s, double t

double many(MANY) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j
      + 11 * k + 12 * l + 13 * m + 14 * n + 15 * o + 16 * p + 17 * q + 18 * r + 19 * s + 20 * t;
}

int8_t negate(int8_t value) { return (int8_t)-value; }
Longs longs(Longs value) { return (Longs){value.second, value.first}; }
Mixed mixed(Mixed value) { return (Mixed){value.whole, (int32_t)value.real}; }
Floats floats(Floats value) { return (Floats){value.z, value.x, value.y}; }
Large large(Large value) { return (Large){{value.words[4], value.words[0], 3, 4, value.words[1]}}; }

double call_many(double (*function)(MANY)) {
  return function(-1, -2, 65535, -4, -5, true, -7, 8, 9, -10, 1.5f, 2.5, 3.5f, 4.5, 5.5f, 6.5, 7.5f, 8.5, 9.5f, 10.5);
}

Longs call_longs(Longs (*function)(Longs), Longs value) { return longs(function(value)); }
Mixed call_mixed(Mixed (*function)(Mixed), Mixed value) { return mixed(function(value)); }
Floats call_floats(Floats (*function)(Floats), Floats value) { return floats(function(value)); }
Large call_large(Large (*function)(Large), Large value) { return large(function(value)); }

double alternating_sum(int pairs, ...) {
  va_list rest;
  va_start(rest, pairs);
  double sum = 0;
  while (pairs--) {
    sum += va_arg(rest, int);
    sum -= va_arg(rest, double);
  }
  va_end(rest);
  return sum;
}

void fail(int error) { errno = error; }

void count_up(int32_t *values, int count) {
  for (int index = 0; index < count; index++) values[index] += index;
}

void call_on_new_thread(void *(*function)(void *)) {
  pthread_t thread;
  pthread_create(&thread, 0, function, 0);
  pthread_join(thread, 0);
}
