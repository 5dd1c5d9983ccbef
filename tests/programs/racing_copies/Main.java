import static support.Checks.say;
import static support.Checks.spawn;

import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.stream.LongStream;
import sun.misc.Unsafe;
import support.Checks.Block;

/** Copies values while another thread flips all their bits, and counts those that come out half flipped. */
public class Main {
  static final int LENGTH = 700;
  static final long MILLISECONDS = 150;

  static volatile boolean isOver;

  interface Round {
    long countTorn(int number) throws Throwable;
  }

  static void race(String label, Block writer, Round round) throws Throwable {
    isOver = false;
    Thread thread =
        spawn(
            () -> {
              while (!isOver) {
                writer.run();
              }
            });
    long torn = 0;
    long end = System.nanoTime() + MILLISECONDS * 1_000_000;
    for (int number = 0; System.nanoTime() < end; number++) {
      torn += round.countTorn(number);
    }
    isOver = true;
    thread.join();
    say(label + ", torn", torn);
  }

  static long torn(long[] values) {
    long count = 0;
    for (long value : values) {
      count += value != 0 && value != -1 ? 1 : 0;
    }
    return count;
  }

  public static void main(String[] args) throws Throwable {
    Field field = Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    Unsafe unsafe = (Unsafe) field.get(null);
    long base = Unsafe.ARRAY_LONG_BASE_OFFSET;

    long[] longs = new long[LENGTH];
    long[][] patterns = {new long[LENGTH], LongStream.generate(() -> -1).limit(LENGTH).toArray()};
    Block flip =
        () -> {
          for (long[] pattern : patterns) {
            System.arraycopy(pattern, 0, longs, 0, LENGTH);
          }
        };
    race("elements", flip, number -> torn(longs));
    race("array clone", flip, number -> torn(longs.clone()));
    race("copyOfRange", flip, number -> torn(Arrays.copyOfRange(longs, number % LENGTH, LENGTH)));
    race(
        "copyMemory",
        flip,
        number -> {
          long[] copy = new long[number % LENGTH];
          unsafe.copyMemory(longs, base, copy, base, 8L * copy.length);
          return torn(copy);
        });

    // A buffer in the other byte order swaps as it copies.
    long[] ordered = LongStream.range(0, LENGTH).map(i -> i << 8 | 1).toArray();
    ByteBuffer swapped = ByteBuffer.allocateDirect(8 * LENGTH);
    swapped.asLongBuffer().put(ordered);
    race(
        "swapping copy",
        () -> swapped.asLongBuffer().get(ordered),
        number -> LongStream.range(0, LENGTH).filter(i -> ordered[(int) i] != (i << 8 | 1)).count());
    for (int[] shift : new int[][] {{0, 8}, {8, 0}}) {
      int size = swapped.capacity() - 8;
      LongBuffer source = swapped.slice(shift[0], size).order(ByteOrder.LITTLE_ENDIAN).asLongBuffer();
      swapped.slice(shift[1], size).asLongBuffer().put(source);
      say("overlapping swap", swapped.hashCode());
    }

    Object[] objects = new Object[LENGTH];
    Object[] choices = {"old", new int[1 << 20], null};
    for (int i = 0; i < LENGTH; i++) {
      objects[i] = choices[i % 3];
    }
    race(
        "references",
        () -> {
          Object first = objects[0];
          System.arraycopy(objects, 1, objects, 0, LENGTH - 1);
          objects[LENGTH - 1] = first;
        },
        number -> Arrays.stream(objects.clone()).filter(it -> it != null && it != choices[0] && it != choices[1]).count());

    Wide wide = new Wide();
    long[] offsets =
        Arrays.stream(Wide.class.getDeclaredFields())
            .filter(it -> it.getType() == long.class)
            .mapToLong(unsafe::objectFieldOffset)
            .toArray();
    race(
        "object clone",
        () -> {
          for (long offset : offsets) {
            unsafe.putLong(wide, offset, ~unsafe.getLong(wide, offset));
          }
        },
        number -> {
          Wide copy = wide.copy();
          long[] values = new long[offsets.length];
          Arrays.setAll(values, i -> unsafe.getLong(copy, offsets[i]));
          return torn(values);
        });
  }
}
