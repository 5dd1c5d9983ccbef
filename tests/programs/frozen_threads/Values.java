import static support.Checks.*;

import java.util.List;

/** Values of every type in locals, on operand stacks and among many arguments. */
final class Values {
  record Pair(long number, Object other) {}

  static Object locals(int id) {
    boolean z = id % 2 == 0;
    byte b = (byte) -id;
    char c = (char) (0xff00 + id);
    short s = (short) (id * -101);
    int i = id * 0x01010101;
    long j = id * 0x0123456789abcdefL;
    float f = id / -7f;
    double d = id / 3e200;
    double nan = Double.longBitsToDouble(0x7ff8000000000000L | id);
    int[] array = {id, ~id};
    Object alias = array, nothing = id < 0 ? array : null;
    // Escape analysis leaves only its fields in the frame.
    Pair pair = new Pair(~j, array);
    Crowd.pause();
    array[0]++;
    j ^= i;
    Object[] younger = {alias};
    Crowd.pause();
    return List.of(z, b, (int) c, s, i, j, f, d, Double.doubleToRawLongBits(nan), array[0], array[1], pair.number(),
        younger[0] == array, pair.other() == alias, nothing == null);
  }

  static Object operands(int id) {
    long[] longs = {id, 0};
    longs[1] += id * 0x100000001L + (long) (id * 0.25 + (id * 1.5f + Crowd.pauseFor(id)));
    // The new object is not initialized yet when the thread parks.
    Pair pair = new Pair(longs[1], List.of(new int[] {id}.length, id / 8.0, Crowd.pauseFor(-id)));
    return pair.number() + " " + pair.other();
  }

  static long ten(int a, long b, float c, double d, int[] e, byte f, char g, short h, boolean i, long[] j) {
    Crowd.pause();
    return a + 3 * b + (long) (5 * c + 7 * d) + 11 * e[0] + 13 * f + 17 * g + 19 * h + (i ? 23 : 0) + 29 * j[0];
  }

  /** With the receiver, an odd number of arguments, which on the stack may need padding. */
  double fourteen(double a, double b, double c, double d, double e, double f, double g, double h, double i, float j,
      int[] k, long l, long[] m, int n) {
    long inner = ten(n, l, j, i, k, (byte) n, (char) n, (short) l, n % 2 == 0, m);
    Crowd.pause();
    return inner + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + k[0] + l + m[0] + n;
  }

  /** Rotates its arguments, so that each is at some depth in a register and at another on the stack. */
  static long twenty(int depth, int[] a, long b, int[] c, long d, int[] e, long f, int[] g, long h, int[] i, long j,
      int[] k, long l, int[] m, long n, int[] o, long p, int[] q, long r, Values s) {
    long inner = depth > 0
        ? twenty(depth - 1, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, a, b, s)
        : (long) s.fourteen(b, d, f, h, j, l, n, p, r, a[0], c, b, new long[] {d}, e[0]);
    return inner * 31 + a[0] + 2 * b + 3 * c[0] + 4 * d + 5 * e[0] + 6 * f + 7 * g[0] + 8 * h + 9 * i[0] + 10 * j
        + 11 * k[0] + 12 * l + 13 * m[0] + 14 * n + 15 * o[0] + 16 * p + 17 * q[0] + 18 * r;
  }

  static int[] box(int value) {
    return new int[] {value};
  }

  static long arguments(int id) {
    long x = (long) id << 33;
    return twenty(id % 19, box(id), x + 1, box(2), x + 3, box(4), x + 5, box(6), x + 7, box(8), x + 9, box(10), x + 11,
        box(12), x + 13, box(14), x + 15, box(-id), x + 17, new Values());
  }

  static void check() throws InterruptedException {
    Crowd.coldAndHot("locals", Crowd.HOT, Values::locals);
    Crowd.coldAndHot("operands", Crowd.HOT, Values::operands);
    Crowd.coldAndHot("many arguments", Crowd.HOT, Values::arguments);

    Crowd crowd = new Crowd(Crowd.SIZE, Values::locals);
    crowd.freeze();
    crowd.wake();
    // Most are frozen for their number alone, while their frames and data are young.
    churn(20);
    crowd.freeze();
    churn(20);
    System.gc();
    say("locals after several collections", crowd.finish());
  }
}
