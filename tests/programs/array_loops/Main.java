import static support.Checks.*;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.Random;
import java.util.function.IntToLongFunction;

/** Long loops that become vectors, and some that look as if they could. Each ends at many different lengths. */
public class Main {
  static final int LENGTH = 2200;
  static final int[] INTS = new Random(1).ints(LENGTH).toArray();
  static final byte[] BYTES = new byte[LENGTH];
  static final float[] FLOATS = new float[LENGTH];

  static long fletcher(int length) {
    int low = 0;
    int high = 0;
    for (int i = 0; i < length; i++) {
      low += BYTES[i] & 0xff;
      high += low;
    }
    return (long) high << 32 | low;
  }

  static long widened(int length) {
    long sum = 0;
    for (int i = length - 1; i >= 0; i--) sum += (long) INTS[i] * BYTES[i] ^ i;
    return sum;
  }

  static long counted(int length) {
    int count = 0;
    int greatest = Integer.MIN_VALUE;
    for (int i = 0; i < length; i++) {
      if (FLOATS[i] > 1 || BYTES[i] == 7) count++;
      if (INTS[i] > greatest) greatest = INTS[i];
    }
    return (long) greatest << 32 | count;
  }

  static long clamped(int length) {
    byte[] result = new byte[LENGTH];
    for (int i = 0; i < length; i++) {
      int level = (int) (FLOATS[i] * 200) + (BYTES[i] >> 2);
      result[i] = (byte) (level < 0 ? 0 : level > 255 ? 255 : level);
    }
    return Arrays.hashCode(result);
  }

  static long extremes(int length) {
    double[] result = new double[LENGTH];
    for (int i = 0; i < length; i++) result[i] = Math.max(Math.min(FLOATS[i], -FLOATS[i]), -0.0f) + INTS[i] * 0.0;
    return Arrays.hashCode(result);
  }

  static long overlapping(int length) {
    int[] values = INTS.clone();
    int distance = length % 19;
    for (int i = 0; i < length - distance; i++) values[i + distance] = values[i] * 3 + 1;
    return Arrays.hashCode(values);
  }

  static long lanewise(int length) {
    double[] doubles = new double[LENGTH];
    long[] longs = new long[LENGTH];
    short[] shorts = new short[LENGTH];
    for (int i = 0; i < LENGTH; i++) shorts[i] = (short) (longs[i] = (long) (doubles[i] = FLOATS[i] * 1e7));
    for (int i = 0; i < length; i++) doubles[i] = Math.floor(Math.sqrt(Math.fma(doubles[i], length, 1))) / 3;
    for (int i = 0; i < length; i++) longs[i] = (longs[i] * longs[i] >>> length % 7) - (longs[i] << 40) ^ length;
    for (int i = 0; i < length; i++) shorts[i] = (short) (shorts[i] * length + (shorts[i] >> 3));
    return Arrays.hashCode(doubles) + 31L * Arrays.hashCode(longs) + 961L * Arrays.hashCode(shorts);
  }

  static long idle(int length) {
    long sum = length;
    int up = length - 100;
    int down = Integer.MIN_VALUE + length;
    for (; up <= 1000; up += 7) sum -= 1L << 61;
    for (int i = length; i > 50; i--) down -= 3;
    return sum + (long) up * down;
  }

  static long follow(ByteBuffer from, ByteBuffer to, int length) {
    int distance = 1 + length % 70;
    for (int i = 0; i < length - distance; i++) to.put(i + distance, (byte) (from.get(i) + 1));
    return to.get(length / 2);
  }

  static void check(String label, IntToLongFunction loop) {
    long digest = 0;
    for (int round = 0; round < 3000; round++) {
      digest = digest * 31 + loop.applyAsLong(round % 10 == 9 ? round / 10 : LENGTH - round % 131);
    }
    say(label, digest);
  }

  public static void main(String[] args) throws IOException {
    Random random = new Random(2);
    random.nextBytes(BYTES);
    float[] odd = {Float.NaN, 0, -0.0f, Float.POSITIVE_INFINITY, -3e9f};
    for (int i = 0; i < LENGTH; i++) FLOATS[i] = i % 7 == 0 ? odd[i % odd.length] : (float) random.nextGaussian();
    check("a sum of partial sums", Main::fletcher);
    check("products of two sizes, downwards", Main::widened);
    check("conditional sums", Main::counted);
    check("conversions and clamping", Main::clamped);
    check("zeros and NaN", Main::extremes);
    check("a store ahead of a load", Main::overlapping);
    check("lanes that never mix", Main::lanewise);
    check("loops that only count", Main::idle);
    StandardOpenOption[] options = {StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE};
    try (FileChannel file = FileChannel.open(Path.of("shared"), options)) {
      ByteBuffer first = file.map(FileChannel.MapMode.READ_WRITE, 0, LENGTH);
      ByteBuffer second = file.map(FileChannel.MapMode.READ_WRITE, 0, LENGTH);
      check("two mappings of a file", length -> follow(first.put(0, (byte) length), second, length));
    }
  }
}
