import static jdk.incubator.vector.VectorOperators.*;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorShuffle;
import jdk.incubator.vector.VectorSpecies;

/** The operations, on the species that a copy of this class has as its constant. Each result has a slot of the output. */
@SuppressWarnings("unchecked")
final class Cases implements Main.Operations {
  static final int SLOT = 64;

  private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());
  private static final VectorSpecies<Object> S = (VectorSpecies<Object>) Main.nextSpecies;
  private static final boolean IS_FLOAT = S.elementType().getName().matches("float|double");
  private static final VectorShape OTHER_SHAPE = VectorShape.forBitSize(S.vectorBitSize() == 128 ? 256 : 128);

  // Those that JDK 17 or 21 lacks are replaced by another operator there.
  private static final Unary COUNT = operator("BIT_COUNT", NOT);
  private static final Unary TRAILING = operator("TRAILING_ZEROS_COUNT", NOT);
  private static final Unary LEADING = operator("LEADING_ZEROS_COUNT", NOT);
  private static final Unary REVERSED = operator("REVERSE", NOT);
  private static final Unary SWAPPED = operator("REVERSE_BYTES", NOT);
  private static final Binary SIGNED_SUM = operator("SADD", SUB);
  private static final Binary SIGNED_DIFFERENCE = operator("SSUB", SUB);
  private static final Binary UNSIGNED_SUM = operator("SUADD", SUB);
  private static final Binary UNSIGNED_DIFFERENCE = operator("SUSUB", SUB);
  private static final Binary LESSER = operator("UMIN", SUB);
  private static final Binary GREATER = operator("UMAX", SUB);
  private static final Comparison BELOW = operator("ULT", operator("UNSIGNED_LT", LT));
  private static final Comparison NOT_BELOW = operator("UGE", operator("UNSIGNED_GE", GE));

  private static final Conversion<Object, Byte> TO_BYTE = cast(byte.class);
  private static final Conversion<Object, Short> TO_SHORT = cast(short.class);
  private static final Conversion<Object, Integer> TO_INT = cast(int.class);
  private static final Conversion<Object, Long> TO_LONG = cast(long.class);
  private static final Conversion<Object, Float> TO_FLOAT = cast(float.class);
  private static final Conversion<Object, Double> TO_DOUBLE = cast(double.class);
  private static final Conversion<Object, Object> WIDEN_UNSIGNED =
      operator("ZERO_EXTEND_" + S.elementType().getName().toUpperCase().charAt(0) + "2L", (Conversion<Object, Object>) (Object) TO_LONG);
  private static final VectorSpecies<Integer> OTHER_INTS = VectorSpecies.of(int.class, OTHER_SHAPE);
  private static final VectorSpecies<?> SAME_LENGTH = sameLength();
  private static final VectorShuffle<Object> SHUFFLE = VectorShuffle.fromValues(S, shuffledIndices());

  private static <T> T operator(String name, T otherwise) {
    try {
      return (T) VectorOperators.class.getField(name).get(null);
    } catch (ReflectiveOperationException e) {
      return otherwise;
    }
  }

  private static <T> Conversion<Object, T> cast(Class<T> type) {
    return Conversion.ofCast(S.elementType(), type);
  }

  /** A species with as many lanes, of another size. */
  private static VectorSpecies<?> sameLength() {
    int bits = S.elementSize() == 16 ? 32 : 16;
    boolean exists = bits * S.length() >= 64 && bits * S.length() <= 512;
    Class<?> type = bits == 16 ? short.class : int.class;
    return exists ? VectorSpecies.of(type, VectorShape.forBitSize(bits * S.length())) : S;
  }

  private static int[] shuffledIndices() {
    return new java.util.Random(1).ints(S.length(), 0, S.length()).toArray();
  }

  @Override
  public void run(int group, Object a, Object b, int number, byte[] output) {
    switch (group) {
      case 0 -> arithmetic(a, b, number, output);
      case 1 -> comparisons(a, b, output);
      case 2 -> masks(a, b, number, output);
      case 3 -> moves(a, b, output);
      case 4 -> conversions(a, output);
      case 5 -> {
        if (IS_FLOAT) floats(a, b, output);
        else shifts(a, b, number, output);
      }
      default -> {
        if (!IS_FLOAT) bits(a, b, output);
      }
    }
  }

  /** Which NaN an operation gives is not specified, so each is made 7. */
  private static void put(byte[] output, int slot, Vector<Object> vector) {
    (IS_FLOAT ? vector.blend(7, vector.compare(NE, vector)) : vector).reinterpretAsBytes().intoArray(output, slot * SLOT);
  }

  private static void put(byte[] output, int slot, long value) {
    LONGS.set(output, slot * SLOT, value);
  }

  private static void arithmetic(Object first, Object second, int number, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    Vector<Object> b = S.fromArray(second, 0);
    VectorMask<Object> mask = a.lt(b);
    put(out, 0, a.lanewise(ADD, b).lanewise(MUL, a).lanewise(SUB, b));
    put(out, 1, a.lanewise(MIN, b));
    put(out, 2, a.lanewise(MAX, b).lanewise(NEG, mask));
    put(out, 3, a.lanewise(ABS).lanewise(ADD, (byte) number, mask));
    put(out, 4, a.reduceLanesToLong(MIN));
    put(out, 5, a.reduceLanesToLong(MAX, mask));
    // The order in which floating-point lanes are combined is not specified, so they are made small integers.
    Vector<Object> exact = IS_FLOAT ? S.broadcast(-1).blend(2, mask) : a;
    put(out, 6, exact.reduceLanesToLong(ADD));
    put(out, 7, exact.reduceLanesToLong(MUL, b.compare(GT, 0)));
  }

  private static void comparisons(Object first, Object second, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    Vector<Object> b = S.fromArray(second, 0);
    put(out, 0, a.compare(EQ, b).toLong());
    put(out, 1, a.compare(NE, b).toLong());
    put(out, 2, a.compare(LE, b).toLong());
    put(out, 3, a.compare(GE, b).toLong());
    put(out, 4, a.compare(GT, b, b.compare(LT, 1)).toLong());
    if (!IS_FLOAT) {
      put(out, 5, a.compare(BELOW, b).toLong());
      put(out, 6, a.compare(NOT_BELOW, b).toLong());
    }
  }

  private static void masks(Object first, Object second, int number, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    VectorMask<Object> mask = a.lt(S.fromArray(second, 0));
    VectorMask<Object> drawn = VectorMask.fromLong(S, (long) number * number);
    put(out, 0, mask.trueCount() << 16 ^ mask.firstTrue() << 8 ^ mask.lastTrue());
    put(out, 1, (mask.anyTrue() ? 1 : 0) + (mask.or(drawn).allTrue() ? 2 : 0) + (mask.laneIsSet(number & S.length() - 1) ? 4 : 0));
    put(out, 2, mask.and(drawn.not()).toVector());
    put(out, 3, mask.cast(SAME_LENGTH).toLong());
    put(out, 4, S.indexInRange(number & 63, 64).toLong());
    boolean[] bits = new boolean[S.length() + 2];
    drawn.intoArray(bits, 1);
    put(out, 5, java.util.Arrays.hashCode(bits));
    put(out, 6, a.blend(3, VectorMask.fromArray(S, bits, 2)));
  }

  private static void moves(Object first, Object second, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    Vector<Object> b = S.fromArray(second, 0);
    put(out, 0, a.rearrange(SHUFFLE));
    put(out, 1, b.rearrange(SHUFFLE, a.lt(b)));
    put(out, 2, SHUFFLE.toVector().selectFrom(a));
    put(out, 3, a.slice(1, b));
    put(out, 4, S.zero().addIndex(1));
    put(out, 5, a.reinterpretAsLongs().withLane(0, 9).lane(S.vectorBitSize() / 64 - 1));
    put(out, 6, a.reinterpretAsBytes().withLane(3, (byte) -9).lane(3) + a.reinterpretAsShorts().lane(2));
    put(out, 7, Float.floatToIntBits(a.reinterpretAsFloats().withLane(0, 2.5f).lane(1)));
  }

  private static void conversions(Object first, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    a.convert(TO_BYTE, 0).reinterpretAsBytes().intoArray(out, 0);
    a.convert(TO_SHORT, 0).reinterpretAsBytes().intoArray(out, SLOT);
    a.convert(TO_INT, 0).reinterpretAsBytes().intoArray(out, 2 * SLOT);
    a.convert(TO_LONG, 0).reinterpretAsBytes().intoArray(out, 3 * SLOT);
    a.convert(TO_FLOAT, 0).reinterpretAsBytes().intoArray(out, 4 * SLOT);
    a.convert(TO_DOUBLE, 0).reinterpretAsBytes().intoArray(out, 5 * SLOT);
    a.convert(WIDEN_UNSIGNED, 0).reinterpretAsBytes().intoArray(out, 6 * SLOT);
    a.convertShape(TO_INT, OTHER_INTS, 0).reinterpretAsBytes().intoArray(out, 7 * SLOT);
    a.reinterpretShape(OTHER_INTS, 0).reinterpretAsBytes().intoArray(out, 8 * SLOT);
  }

  private static void floats(Object first, Object second, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    Vector<Object> b = S.fromArray(second, 0);
    put(out, 0, a.lanewise(DIV, b));
    put(out, 1, a.lanewise(SQRT));
    put(out, 2, a.lanewise(FMA, b, a));
    put(out, 3, a.lanewise(FMA, b, b, a.lt(b)));
    put(out, 4, a.lanewise(MUL, 0).lanewise(COS));
  }

  private static void shifts(Object first, Object second, int number, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    Vector<Object> b = S.fromArray(second, 0);
    put(out, 0, a.lanewise(LSHL, number & 127).lanewise(XOR, a.lanewise(ASHR, number & 127)));
    put(out, 1, a.lanewise(LSHR, 3).lanewise(OR, b.lanewise(AND, a)));
    put(out, 2, a.lanewise(ROL, number & 127).lanewise(SUB, b.lanewise(ROR, number & 127)));
    put(out, 3, a.lanewise(LSHL, b).lanewise(XOR, a.lanewise(ASHR, b)));
    put(out, 4, a.lanewise(LSHR, b).lanewise(XOR, a.lanewise(ROR, b)));
    put(out, 5, a.lanewise(DIV, b.lanewise(OR, 1)));
  }

  private static void bits(Object first, Object second, byte[] out) {
    Vector<Object> a = S.fromArray(first, 0);
    Vector<Object> b = S.fromArray(second, 0);
    put(out, 0, a.lanewise(COUNT));
    put(out, 1, a.lanewise(TRAILING).lanewise(SUB, b.lanewise(LEADING)));
    put(out, 2, a.lanewise(REVERSED).lanewise(SUB, b.lanewise(SWAPPED)));
    put(out, 3, a.lanewise(SIGNED_SUM, b).lanewise(XOR, a.lanewise(UNSIGNED_DIFFERENCE, b)));
    put(out, 4, a.lanewise(SIGNED_DIFFERENCE, b).lanewise(XOR, a.lanewise(UNSIGNED_SUM, b)));
    put(out, 5, a.lanewise(LESSER, b).lanewise(SUB, a.lanewise(GREATER, b)));
    put(out, 6, a.reduceLanesToLong(AND, a.lt(b)) + 3 * a.reduceLanesToLong(OR) + 5 * b.reduceLanesToLong(XOR));
  }
}
