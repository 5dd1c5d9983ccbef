import java.util.Arrays;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** Vectors that are carried through loops, across calls, and into the interpreter. */
final class Loops {
  private static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_PREFERRED;
  private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_256;
  private static final int WARM = 300;

  static Object kept;

  private Loops() {}

  static void check() {
    float[] floats = new float[256];
    int[] ints = new int[75];
    Arrays.setAll(ints, i -> i * i - 999);
    for (int i = 0; i < floats.length; i++) floats[i] = i % 5;
    long sum = 0;
    for (int i = 0; i < WARM; i++) {
      sum += (long) dot(floats) + withTail(ints, ints.length - i % 9) + interrupted(ints, -1) + alternating(i % 4);
      sum = sum * 31 + countBelow(ints, i) + countZeros(floats, 0);
    }
    System.out.println(sum + " " + interrupted(ints, 16) + " " + kept);
    try {
      interrupted(ints, 24);
    } catch (IndexOutOfBoundsException e) {
      System.out.println(e.getMessage() + " " + kept);
    }
    if (Boolean.getBoolean("withoutBoxes")) {
      long before = Main.allocatedBytes();
      for (int i = 0; i < 1000; i++) dot(floats);
      if (Main.allocatedBytes() - before > 10_000) System.out.println("the loop makes objects");
    }
  }

  private static float dot(float[] values) {
    FloatVector sum = FloatVector.zero(FLOATS);
    for (int i = 0; i < values.length; i += FLOATS.length()) {
      FloatVector next = FloatVector.fromArray(FLOATS, values, i);
      sum = sum.add(next.mul(next));
    }
    return sum.reduceLanes(VectorOperators.ADD);
  }

  private static long countBelow(int[] values, int limit) {
    long count = limit;
    for (int i = 0; i < INTS.loopBound(values.length); i += INTS.length()) {
      count += IntVector.fromArray(INTS, values, i).lt(limit).trueCount();
    }
    return count;
  }

  private static int countZeros(float[] values, int count) {
    for (int i = 0; i < values.length; i += FLOATS.length()) {
      count += FloatVector.fromArray(FLOATS, values, i).eq(0).trueCount();
    }
    return count;
  }

  private static int withTail(int[] values, int length) {
    int[] doubled = new int[length];
    IntVector greatest = IntVector.broadcast(INTS, Integer.MIN_VALUE);
    for (int i = 0; i < length; i += INTS.length()) {
      VectorMask<Integer> mask = INTS.indexInRange(i, length);
      IntVector next = IntVector.fromArray(INTS, values, i, mask);
      next.add(next).intoArray(doubled, i, mask);
      greatest = greatest.lanewise(VectorOperators.MAX, next, mask);
    }
    return greatest.reduceLanes(VectorOperators.ADD) + Arrays.hashCode(doubled);
  }

  /** A path that has never run needs the vectors and the masks that the optimized code has only in registers. */
  private static int interrupted(int[] values, int at) {
    IntVector sum = IntVector.zero(INTS);
    for (int i = 0; i + INTS.length() <= values.length; i += INTS.length()) {
      IntVector next = IntVector.fromArray(INTS, values, i);
      VectorMask<Integer> isOdd = next.and(1).eq(1);
      ShortVector few = ShortVector.broadcast(ShortVector.SPECIES_64, (short) -i);
      Thread.yield();
      if (i == at) {
        kept = sum + " " + isOdd + " " + few;
        if (at == 24) next.intoArray(values, values.length - 1);
      }
      sum = sum.add(next, isOdd);
    }
    return sum.lane(7);
  }

  /** The carried vector does not keep its class. */
  private static int alternating(int count) {
    Vector<?> vector = IntVector.broadcast(INTS, 0x10002);
    for (int i = 0; i < count; i++) {
      vector = i % 2 == 0 ? vector.reinterpretAsShorts().add((short) 1) : vector.reinterpretAsInts().add(1);
    }
    return (int) vector.reduceLanesToLong(VectorOperators.ADD);
  }
}
