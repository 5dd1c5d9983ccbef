import static support.Checks.*;

import java.util.function.IntFunction;

/** What moves out of a loop stays behind the test that makes it safe, and a check that goes is one that cannot fail. */
public class Main {
  static final int WARM = 12_000;
  static final int[] FOUR = {1, 2, 3, 4};

  /** Runs the action with zero until it is optimized, and then with each unusual case. */
  static void hot(String label, int cases, IntFunction<Object> action) {
    for (int i = 0; i < WARM; i++) {
      action.apply(0);
    }
    for (int i = 0; i <= cases; i++) {
      int which = i;
      show(label + " " + i, () -> action.apply(which));
    }
  }

  static final class Bag {
    int[] items;
    Bag next;
    int count;
    int divisor;

    long sum() {
      long sum = 0;
      for (int i = 0; i < count; i++) {
        sum += items[i] + next.count + 1000 / divisor;
      }
      return sum;
    }
  }

  /** The empty bag is only its fields, so its array, link and divisor are constants that the loop cannot use. */
  static long besideEmptyBag(Bag full) {
    return full.sum() - new Bag().sum();
  }

  static class Small {}

  static class Large extends Small {
    long a, b, c, d, e, f, g;
    String name = "large";
  }

  static class Larger extends Large {}

  static class Largest extends Large {}

  static int afterCast(Small object, boolean isLarge, int turns) {
    int sum = 0;
    for (int i = 0; i < turns; i++) {
      if (isLarge) {
        sum += ((Large) object).name.length();
      }
    }
    return sum;
  }

  /** Only the verifier knows the class of `large`, since each path has tested for another. */
  static int afterEitherTest(Object object, int turns) {
    int sum = 0;
    for (int i = 0; i < turns; i++) {
      Large large;
      if (object instanceof Larger) {
        large = (Larger) object;
      } else if (object instanceof Largest) {
        large = (Largest) object;
      } else {
        continue;
      }
      sum += large.name.length();
    }
    return sum;
  }

  /** The elements have a class only where the array has been tested. */
  static int elementOfNarrowerArray(Object[] array, int turns) {
    int sum = array[0].hashCode() & 0;
    for (int i = 0; i < turns; i++) {
      if (array instanceof Large[]) {
        sum += ((Large[]) array)[0].name.length();
      }
    }
    return sum;
  }

  static int afterOwnTests(int[] array, int index, int divisor, int turns) {
    int sum = 0;
    for (int i = 0; i < turns; i++) {
      if (array != null && index >= 0 && index < array.length) {
        sum += array[index];
      }
      if (index < 4 && index >= 0) {
        sum += FOUR[index];
      }
      if (divisor != 0) {
        sum += turns / divisor + turns % divisor;
      }
    }
    return sum;
  }

  static int strided(int[] array, int from, int to, int stride) {
    int sum = 0;
    for (int i = from, j = 0; i < to; i++, j += 3) {
      sum += array[j * stride];
    }
    return sum;
  }

  static int doublyScaled(int[] array, int from, int to, int scale) {
    int sum = 0;
    for (int i = from; i < to; i++) {
      sum += array[(i * scale) << 8];
    }
    return sum;
  }

  public static void main(String[] args) {
    Bag full = new Bag();
    full.items = new int[40];
    full.next = full;
    full.count = 40;
    full.divisor = 7;
    hot("beside an empty bag", 0, which -> besideEmptyBag(full));

    Small[] objects = {new Large(), new Small(), null};
    int[] turn = {0};
    hot("after a cast", 2, which -> {
      int index = which == 0 ? turn[0]++ % 2 : which;
      return afterCast(objects[index], index == 0, 20) + afterCast(objects[0], true, 20) - 100 * (1 - Math.min(index, 1));
    });
    Object[] mixed = {new Larger(), new Largest(), new Small(), "text", null};
    hot("after either test", 4, which -> afterEitherTest(mixed[which], 20) + afterEitherTest(mixed[1], 20));
    Object[][] arrays = {new Large[] {new Large()}, new Object[] {new Small()}, new Small[] {new Small()}};
    hot("narrower array", 2, which -> elementOfNarrowerArray(arrays[which], 20) + elementOfNarrowerArray(arrays[1], 20));
    int[] indices = {1, -1, 4, Integer.MAX_VALUE, Integer.MIN_VALUE};
    hot("own tests", 4, which ->
        afterOwnTests(FOUR, indices[which], which % 2, 20) + afterOwnTests(null, 9, 3, 20) + afterOwnTests(FOUR, 2, 0, 9));

    int[] large = new int[100_000];
    // The last index is 2^64 and a little.
    int end = (int) (Integer.MIN_VALUE + 2_863_365_042L);
    hot("second counter", 1, which ->
        which == 0 ? strided(large, 0, 100, 2) : strided(large, Integer.MIN_VALUE, end, 2_147_443_516));
    // The last index is exactly 2^64.
    hot("scaled twice", 1, which ->
        which == 0 ? doublyScaled(large, 0, 100, 2) : doublyScaled(large, 0, (1 << 26) + 1, 1 << 30));
  }
}
