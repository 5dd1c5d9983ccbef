import java.util.Arrays;

/** Failed checks in hot code: where nothing looks at the exception, and where something does, always or seldom. */
public class Main {
  static final Object[] MIXED = {"text", 7, null, new int[0]};
  static final int[] DIVISORS = {3, 0, -1};
  static final Object LOCK = new Object();
  static int finished;

  static int length(Object text) {
    return ((String) text).length();
  }

  static int fail(int kind, int i) {
    return switch (kind) {
      case 0 -> length(MIXED[i & 3]);
      case 1 -> 100 / DIVISORS[i & 3];
      case 2 -> new int[DIVISORS[i % 3]].length;
      default -> ((((Object[]) new String[1])[0] = MIXED[i & 3]) == null ? 1 : 2);
    };
  }

  static int ignoring(int i) {
    try {
      return fail(i >> 2 & 3, i);
    } catch (ClassCastException | ArrayStoreException e) {
      return 1000;
    } catch (NullPointerException e) {
      return 2000;
    } catch (RuntimeException e) {
      return 3000;
    } finally {
      finished++;
    }
  }

  static int locked(int i) {
    try {
      synchronized (LOCK) {
        return length(MIXED[i & 3]);
      }
    } catch (RuntimeException e) {
      return Thread.holdsLock(LOCK) ? -1 : 5;
    }
  }

  static String describe(RuntimeException e) {
    return e + " at " + Arrays.toString(Arrays.copyOf(e.getStackTrace(), 3));
  }

  static String looking(int i, boolean looks) {
    try {
      return fail(i >> 2 & 3, i) == 4 ? "four" : "other";
    } catch (RuntimeException e) {
      return looks ? describe(e) : "caught";
    }
  }

  static int passing(int i) {
    try {
      return length(MIXED[i & 3]);
    } catch (NullPointerException e) {
      return 0;
    }
  }

  public static void main(String[] args) {
    long sum = 0;
    RuntimeException last = null;
    for (int i = 0; i < 20_000; i++) {
      sum += ignoring(i) + locked(i) + looking(i, false).length();
      try {
        sum += passing(i);
      } catch (ClassCastException e) {
        sum += e == last ? 1 << 20 : 1;
        last = e;
      }
    }
    System.out.println(sum + " " + finished + " " + describe(last));
    for (int i = 0; i < 16; i++) {
      System.out.println(looking(i, true));
    }
  }
}
