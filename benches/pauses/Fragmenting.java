import java.util.SplittableRandom;

/**
 * Keeps a given number of megabytes alive in arrays that it replaces at random. Their sizes are mixed, and grow from
 * one phase to the next, so that the holes which old ones leave are too small for new ones.
 */
public class Fragmenting {
  /** The largest size in each phase. The last goes back to small arrays. */
  static final int[] PHASES = {200, 2_000, 20_000, 200_000, 1_000_000, 400};

  static volatile Object response;

  public static void main(String[] args) {
    long budget = Long.parseLong(args[0]) << 20, live = 0, checksum = 0;
    byte[][] kept = new byte[(int) (budget / 100)][];
    budget -= 4L * kept.length;
    int count = 0;
    SplittableRandom random = new SplittableRandom(1);
    for (int largest : PHASES) {
      for (long made = 0; made < 2 * budget; ) {
        byte[] array = new byte[random.nextInt(largest / 8, largest)];
        array[array.length - 1] = (byte) array.length;
        for (live += size(array); live > budget; count--) {
          int victim = random.nextInt(count);
          checksum = checksum * 31 + kept[victim][kept[victim].length - 1];
          live -= size(kept[victim]);
          kept[victim] = kept[count - 1];
          kept[count - 1] = null;
        }
        kept[count++] = array;
        made += size(array);
        for (int garbage = 0; garbage < 4 * array.length; garbage += 256) response = new long[30];
      }
    }
    System.out.println(checksum);
  }

  static long size(byte[] array) {
    return array.length + 20;
  }
}
