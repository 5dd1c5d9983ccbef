import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/**
 * Runs each group of operations on each species until it has been optimized, and checks that every run gives what the
 * first gave for the same inputs. The arguments name the shapes.
 */
public class Main {
  interface Operations {
    int GROUPS = 7;

    void run(int group, Object a, Object b, int number, byte[] output);
  }

  private static final int INPUTS = 8;
  private static final int ROUNDS = Integer.getInteger("rounds", 12);
  private static final double[] ODD_NUMBERS = {
    0, -0.0, 1, -1, 3, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 3e9, -3e19, 0.5, Float.MIN_VALUE
  };

  /** What the next copy of {@link Cases} takes as its constant. */
  static VectorSpecies<?> nextSpecies;

  public static void main(String[] args) throws Exception {
    byte[] template;
    try (InputStream in = Main.class.getResourceAsStream("Cases.class")) {
      template = in.readAllBytes();
    }
    for (Class<?> type : List.of(byte.class, short.class, int.class, long.class, float.class, double.class)) {
      for (String bits : args) {
        nextSpecies = VectorSpecies.of(type, VectorShape.forBitSize(Integer.parseInt(bits)));
        Class<?> copy = MethodHandles.lookup().defineHiddenClass(template, true).lookupClass();
        check(nextSpecies, (Operations) copy.getDeclaredConstructor().newInstance());
      }
    }
    Loops.check();
  }

  private static void check(VectorSpecies<?> species, Operations operations) {
    Random random = new Random(species.length());
    Object[] inputs = new Object[INPUTS + 1];
    Arrays.setAll(inputs, index -> lanes(species, random));
    StringBuilder line = new StringBuilder(species.toString());
    for (int group = 0; group < Operations.GROUPS; group++) {
      byte[][] expected = new byte[INPUTS][];
      for (int run = 0; run < ROUNDS * INPUTS; run++) {
        int input = run % INPUTS;
        byte[] output = new byte[40 * Cases.SLOT];
        operations.run(group, inputs[input], inputs[input + 1], input * 0x2f3d_71b5, output);
        if (expected[input] == null) expected[input] = output;
        int difference = Arrays.mismatch(expected[input], output);
        if (difference >= 0) {
          System.out.println(species + " differs in group " + group + ", result " + difference / Cases.SLOT);
          break;
        }
      }
      line.append(' ').append(Arrays.deepHashCode(expected));
    }
    System.out.println(line);
  }

  private static Object lanes(VectorSpecies<?> species, Random random) {
    Object array = Array.newInstance(species.elementType(), species.length());
    for (int i = 0; i < species.length(); i++) {
      long top = 1L << species.elementSize() - 1;
      long integer = random.nextBoolean() ? random.nextLong() : new long[] {0, 1, -1, top, top - 1, 5}[random.nextInt(6)];
      double real = random.nextInt(4) > 0 ? random.nextGaussian() * 100 : ODD_NUMBERS[random.nextInt(ODD_NUMBERS.length)];
      switch (species.elementType().getName()) {
        case "byte" -> Array.setByte(array, i, (byte) integer);
        case "short" -> Array.setShort(array, i, (short) integer);
        case "int" -> Array.setInt(array, i, (int) integer);
        case "long" -> Array.setLong(array, i, integer);
        case "float" -> Array.setFloat(array, i, (float) real);
        default -> Array.setDouble(array, i, real);
      }
    }
    return array;
  }

  static long allocatedBytes() {
    return ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean()).getCurrentThreadAllocatedBytes();
  }
}
