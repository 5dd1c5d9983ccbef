import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.Callable;

/** The library methods that the VM runs as native routines, at every length around their chunk sizes. */
public class Main {
    static final Random RANDOM = new Random(7);

    static String text(int length, int oddity) {
        char[] chars = new char[length];
        for (int i = 0; i < length; i++) chars[i] = (char) ('a' + RANDOM.nextInt(3));
        if (length > 0 && oddity != 0) chars[RANDOM.nextInt(length)] = (char) oddity;
        return new String(chars);
    }

    static String describe(String text, String other) {
        char[] chars = new char[text.length() + 3];
        text.getChars(text.length() / 3, text.length(), chars, 2);
        byte[] utf8 = text.getBytes(StandardCharsets.UTF_8);
        ByteBuffer encoded = ByteBuffer.allocate(200);
        StandardCharsets.US_ASCII.newEncoder().encode(CharBuffer.wrap(text.toCharArray()), encoded, true);
        String prefixed = text.substring(0, text.length() / 2) + other;
        return Arrays.deepToString(new Object[] {
            text.hashCode(), text.equals(new String(text.toCharArray())), text.equals(other), text.compareTo(prefixed),
            text.compareTo(text + other), text.indexOf('c', 2), text.indexOf(0xe9), text.indexOf("ab", 1),
            text.indexOf("abca"), text.indexOf("", 70), text.indexOf(0x20ac), text.indexOf(0x100), text.indexOf("\u20aca"),
            text.indexOf("a\u0100", 3), text.indexOf(0x6100), text.repeat(4).indexOf("ccab"),
            chars, utf8, new String(utf8, StandardCharsets.UTF_8),
            encoded.position(), encoded.array(), new StringBuilder(text).append('\u20ac').substring(0, text.length()),
            Arrays.hashCode(utf8), Arrays.hashCode(chars), Arrays.hashCode(text.chars().toArray()),
            Arrays.mismatch(utf8, prefixed.getBytes(StandardCharsets.UTF_8)),
            Arrays.mismatch(text.toCharArray(), prefixed.toCharArray()),
            Arrays.mismatch(text.chars().asLongStream().toArray(), prefixed.chars().asLongStream().toArray()),
            Arrays.equals(utf8, utf8.clone()),
        });
    }

    static void attempt(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + Arrays.deepToString(new Object[] {action.call()}));
        } catch (Exception e) {
            System.out.println(label + ": " + e.getClass().getName());
        }
    }

    static Object copied(Object source, int from, Object target, int to, int length) {
        System.arraycopy(source, from, target, to, length);
        return target;
    }

    public static void main(String[] arguments) throws Throwable {
        for (int oddity : new int[] {0, 0x80, 0xe9, 0x100, 0x20ac}) {
            long digest = 0;
            for (int length = 0; length < 700; length++) {
                for (char c : describe(text(length % 150, oddity), text(length % 150, oddity)).toCharArray()) {
                    digest = digest * 1_000_003 + c;
                }
            }
            System.out.println("texts with character " + oddity + ": " + digest);
        }

        int[] overlapping = {1, 2, 3, 4, 5};
        attempt("overlapping copy", () -> copied(overlapping, 0, overlapping, 1, 4));
        attempt("widening copy", () -> copied(new String[] {"a"}, 0, new Object[2], 1, 1));
        attempt("narrowing copy", () -> copied(new Object[] {"a", 1}, 0, new String[2], 0, 2));
        attempt("copy to no array", () -> copied(new int[1], 0, new Object(), 0, 0));
        attempt("copy to other elements", () -> copied(new int[1], 0, new float[1], 0, 1));
        attempt("copy that wraps around", () -> copied(new int[4], Integer.MAX_VALUE, new int[4], 0, 2));
        attempt("copy from null", () -> copied(null, 0, new int[1], 0, 0));
        attempt("fill", () -> {
            Object[] arrays = {new boolean[2], new byte[2], new char[2], new int[2], new long[2]};
            Arrays.fill((boolean[]) arrays[0], true);
            Arrays.fill((byte[]) arrays[1], (byte) -2);
            Arrays.fill((char[]) arrays[2], 'x');
            Arrays.fill((int[]) arrays[3], -70000);
            Arrays.fill((long[]) arrays[4], Long.MIN_VALUE);
            Arrays.fill((boolean[]) arrays[0], 1, 2, false);
            Arrays.fill((byte[]) arrays[1], 0, 1, (byte) 3);
            Arrays.fill((char[]) arrays[2], 1, 2, 'y');
            Arrays.fill((int[]) arrays[3], 1, 1, 4);
            Arrays.fill((long[]) arrays[4], 1, 2, 5);
            return arrays;
        });
        attempt("fill backwards", () -> {
            Arrays.fill(new int[3], 2, 1, 0);
            return null;
        });
        attempt("fill null", () -> {
            Arrays.fill((int[]) null, 1);
            return null;
        });

        double[] edges = {0, -0.0, 1, -1, 2, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, Double.NaN};
        for (double x : edges) {
            attempt("powers of " + x, () -> Arrays.stream(edges).map(y -> Math.pow(x, y)).toArray());
            double[] values = {Math.sqrt(x), Math.sin(x), Math.cos(x), Math.tan(x), Math.exp(x), Math.log(x), Math.log10(x)};
            attempt("functions of " + x, () -> Arrays.stream(values).mapToObj(value -> (float) value).toArray());
        }
        var sine = MethodHandles.lookup().findStatic(Math.class, "sin", MethodType.methodType(double.class, double.class));
        int differences = 0;
        for (int i = 0; i < 20_000; i++) differences += (double) sine.invokeExact(i * 0.37) == Math.sin(i * 0.37) ? 0 : 1;
        System.out.println("sines that differ through a handle: " + differences);
        System.out.println("bits of negative zero: " + Double.doubleToRawLongBits(-0.0));
    }
}
