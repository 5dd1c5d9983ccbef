import java.util.Arrays;

/** Runs generated programs, and prints a digest for each of their methods. Late rounds bring unusual arguments. */
public abstract class Driver {
    static final int ROUNDS = 260;
    static final int METHODS = 4;

    static final class Cell {
        int i;
        long l;
        double d;
        byte b;
        char c;
        Cell next;
        volatile int v;

        Cell(int i, Cell next) {
            this.i = i;
            this.next = next;
        }

        synchronized int add(int by) {
            return i += by;
        }

        Cell plus(Cell other) {
            Cell sum = new Cell(i + other.i, null);
            sum.l = l ^ other.l;
            return sum;
        }

        int digest() {
            return i + Long.hashCode(l) * 3 + Double.hashCode(d) * 5 + b * 7 + c * 11 + v + (next == null ? 0 : next.i);
        }
    }

    interface Shape {
        int apply(int x);
    }

    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
        final int code;

        Failure(int code) {
            this.code = code;
        }
    }

    int round;
    int fi;
    long fl;
    Cell leaked = new Cell(1, null);
    Integer boxed = 0;
    final long[] longs = new long[72];
    final double[] doubles = new double[72];
    final float[] floats = new float[72];
    final byte[] bytes = new byte[140];
    final char[] chars = new char[72];
    final short[] shorts = new short[72];
    Object[] objects = new Object[8];

    abstract long call(int method, int a, int b, long c, double d, int[] ia, int[] ib, Cell cell, Shape shape);

    abstract Shape shape(int which);

    static int trace(Throwable thrown) {
        int hash = thrown.getClass().getName().hashCode();
        for (StackTraceElement frame : thrown.getStackTrace()) {
            if (frame.getMethodName().equals("run")) {
                break;
            }
            hash = hash * 31 + frame.getLineNumber();
        }
        return thrown instanceof IndexOutOfBoundsException ? hash + thrown.getMessage().hashCode() : hash;
    }

    private long heapDigest() {
        int arrays = Arrays.hashCode(longs) + Arrays.hashCode(doubles) + Arrays.hashCode(floats);
        arrays += Arrays.hashCode(bytes) + Arrays.hashCode(chars) + Arrays.hashCode(shorts);
        return arrays + fi * 3L + fl + leaked.digest() + boxed;
    }

    private String run() {
        int[] extremes = {0, -1, 1, Integer.MIN_VALUE, Integer.MAX_VALUE, 127, 128, -129, 65535, 31, 32};
        double[] odd = {Double.NaN, -0.0, Double.POSITIVE_INFINITY, 1e300, Double.MIN_VALUE};
        long[] digests = new long[METHODS + 1];
        int[] first = new int[72];
        int[] second = new int[72];
        long seed = 1;
        for (round = 0; round < ROUNDS; round++) {
            for (int method = 0; method < METHODS; method++) {
                seed = seed * 6364136223846793005L + 1442695040888963407L;
                int noise = (int) (seed >>> 35);
                int twist = round < ROUNDS - 90 ? -1 : noise % 24;
                int slot = noise % 72;
                first[slot] ^= noise;
                longs[slot] += seed;
                doubles[slot] = noise / 64.0;
                floats[slot] = slot / 8f;
                bytes[slot] += (byte) noise;
                chars[slot] = (char) noise;
                shorts[slot] = (short) seed;
                int a = twist == 0 || twist == 1 ? extremes[slot % extremes.length] : noise % 50;
                int b = twist == 1 || twist == 2 ? extremes[noise / 7 % extremes.length] : (int) (seed >> 20);
                double d = twist == 3 ? odd[slot % odd.length] : noise / 1000.0;
                int[] ia = twist == 4 ? null : twist == 5 ? new int[slot] : first;
                int[] ib = twist == 6 || twist == 7 ? first : twist == 8 ? new int[slot % 3] : second;
                Cell cell = twist == 9 ? null : twist == 10 ? leaked : new Cell(slot, leaked);
                objects = twist == 11 ? new Integer[8] : twist == 12 ? new Object[8] : objects;
                long result;
                try {
                    result = call(method, a, b, seed, d, ia, ib, cell, shape(twist >= 20 ? twist - 17 : noise % 3));
                } catch (RuntimeException thrown) {
                    result = trace(thrown);
                }
                boolean isHeld = Thread.holdsLock(this) || cell != null && Thread.holdsLock(cell);
                digests[method] = digests[method] * 31 + result + (cell == null ? 0 : cell.digest()) + (isHeld ? 1 : 0);
            }
            if (round % 8 == 0) {
                digests[METHODS] = digests[METHODS] * 31 + heapDigest() + Arrays.hashCode(first) + Arrays.hashCode(second);
            }
        }
        return Arrays.toString(digests);
    }

    public static void main(String[] classes) throws ReflectiveOperationException {
        for (String name : classes) {
            System.err.println(name + " " + ((Driver) Class.forName(name).getConstructor().newInstance()).run());
        }
    }
}
