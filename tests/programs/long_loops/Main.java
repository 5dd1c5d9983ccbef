import java.util.function.LongBinaryOperator;

/** Loops with a long counter that have only ever seen small bounds, and then see others. */
public class Main {
  static final int[] TABLE = new java.util.Random(1).ints(64).toArray();
  static long odd = Long.MIN_VALUE;

  static long up(long start, long end) {
    long sum = 0;
    long i = start;
    for (; i < end; i++) sum = sum * 3 + i;
    return sum ^ i;
  }

  static long upTo(long start, long end) {
    long sum = 0;
    for (long i = start; i <= end; i += 3) sum += TABLE[(int) (i & 63)] * i;
    return sum;
  }

  static long down(long start, long end) {
    long sum = 0;
    long i = end;
    for (; i >= start; i -= 2) sum = sum * 5 + (i << 33 >>> 7);
    return sum + i;
  }

  /** Leaves the compiled loop in the middle, where the interpreter needs the counter with its sign. */
  static long interrupted(long start, long end) {
    long sum = 0;
    for (long i = start; i < end; i++) {
      if (i == odd) sum += Long.toString(i).hashCode();
      sum += i;
    }
    return sum;
  }

  public static void main(String[] args) {
    LongBinaryOperator[] loops = {Main::interrupted, Main::up, Main::upTo, Main::down};
    for (LongBinaryOperator loop : loops) {
      long sum = 0;
      for (int i = 0; i < 3000; i++) sum += loop.applyAsLong(i % 7 - 30, 40 + i % 5);
      odd = -9;
      System.out.println(sum + " " + loop.applyAsLong(-20, 20) + " " + loop.applyAsLong(5, -5));
      for (long around : new long[] {Integer.MAX_VALUE - 200_000, Integer.MAX_VALUE, Integer.MIN_VALUE, 1L << 32, -(1L << 62)}) {
        System.out.println(loop.applyAsLong(around - 50, around + 50) + " " + loop.applyAsLong(around, around - 1));
      }
    }
  }
}
