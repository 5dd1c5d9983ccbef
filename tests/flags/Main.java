import java.util.ArrayList;
import java.util.List;

/** Each case is named by the first argument. */
public class Main {
  static boolean isCached(int value) {
    return Integer.valueOf(value) == Integer.valueOf(value);
  }

  static void fill() {
    List<byte[]> hoard = new ArrayList<>();
    try {
      while (true) {
        hoard.add(new byte[1 << 20]);
      }
    } catch (OutOfMemoryError expected) {
      hoard.clear();
    }
  }

  public static void main(String[] args) {
    switch (args[0]) {
      case "boxes" -> {
        int cached = 0;
        for (int i = 0; i < 100_000; i++) {
          cached += isCached(i % 2000) ? 1 : 0;
        }
        System.out.println("cached: " + cached);
      }
      case "fill" -> {
        fill();
        fill();
        System.out.println("went on");
      }
      case "collect" -> {
        for (int i = 0; i < 10; i++) {
          System.gc();
        }
      }
      default -> throw new IllegalArgumentException(args[0]);
    }
  }
}
