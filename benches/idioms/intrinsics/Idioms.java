import java.lang.ref.WeakReference;
import java.math.BigInteger;
import java.security.*;
import java.util.*;
import javax.crypto.*;
import javax.crypto.spec.*;

/** Methods for which HotSpot 25 has an intrinsic, and which the other sets leave out. */
public class Idioms {
    static final int N = 4096, ROUNDS = 50;
    static final Random RANDOM = new Random(4);
    static final int[] INTS = RANDOM.ints(N).map(value -> value | 1).toArray();
    static final long[] LONGS = RANDOM.longs(N).map(value -> value | 1).toArray();
    static final double[] DOUBLES = RANDOM.doubles(N, -4, 4).toArray();
    static final BigInteger BIG = new BigInteger(8000, RANDOM), DIVISOR = new BigInteger(2000, RANDOM);
    static final String LATIN = "a line of plain text ".repeat(4), WIDE = LATIN + "\u6e29";
    static final char[] CHARS = WIDE.toCharArray();
    static final Object[] OBJECTS = new String[24];
    static final byte[] MESSAGE = new byte[16 << 10];
    static final KeyPair CURVE_KEYS = keys("EC"), LATTICE_KEYS = keys("ML-KEM"), SIGNING_KEYS = keys("ML-DSA");
    static Object sink;

    private static KeyPair keys(String algorithm) {
        try {
            KeyPairGenerator generator = KeyPairGenerator.getInstance(algorithm);
            if (algorithm.equals("EC")) generator.initialize(256);
            return generator.generateKeyPair();
        } catch (GeneralSecurityException e) {
            throw new AssertionError(e);
        }
    }

    static long exact_arithmetic() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Math.addExact(LONGS[i] >> 2, LONGS[i - 1] >> 2) + Math.multiplyExact(INTS[i] >> 17, r);
        return sum;
    }

    static long float_extremes() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Double.doubleToLongBits(Math.max(DOUBLES[i], Math.min(DOUBLES[i - 1], r)));
        return sum;
    }

    static long signs() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Double.doubleToRawLongBits(Math.copySign(DOUBLES[i], DOUBLES[i - 1]) + Math.signum(DOUBLES[i]));
        return sum;
    }

    static long rounding() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Math.round(DOUBLES[i] * r);
        return sum;
    }

    static long roots_and_tanh() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += (long) (100 * (Math.cbrt(DOUBLES[i]) + Math.tanh(DOUBLES[i])));
        return sum;
    }

    static long half_floats() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += (long) Float.float16ToFloat(Float.floatToFloat16((float) DOUBLES[i] * r));
        return sum;
    }

    static long unsigned_division() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Long.divideUnsigned(LONGS[i], LONGS[i - 1] >>> 20) + Integer.remainderUnsigned(INTS[i], r + 1);
        return sum;
    }

    static long unsigned_products() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Math.unsignedMultiplyHigh(LONGS[i], LONGS[i - 1]) + Long.compareUnsigned(LONGS[i], sum);
        return sum;
    }

    static long reversed_bits() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Long.reverse(LONGS[i] + r) + Integer.reverse(INTS[i] + r);
        return sum;
    }

    static long gathered_bits() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += Long.compress(LONGS[i] + r, LONGS[i - 1]) + Integer.expand(INTS[i] + r, INTS[i - 1]);
        return sum;
    }

    static long small_boxes() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += (sink = Character.valueOf((char) (i & 127))).hashCode() + (Character.isDigit(i & 255) ? 1 : 0);
        return sum;
    }

    static long mixed_comparison() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += (i % 2 == 0 ? LATIN.compareTo(WIDE) : WIDE.compareTo(LATIN) * 2);
        return sum;
    }

    static long wide_strings() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += ((String) (sink = new String(CHARS))).length();
        return sum;
    }

    static long object_copies() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += ((Object[]) (sink = Arrays.copyOf(OBJECTS, 16 + i % 16))).length;
        return sum;
    }

    static long builders() {
        long sum = 0;
        for (int r = 0; r < ROUNDS; r++) for (int i = 1; i < N; i++) sum += new StringBuilder().append("id ").append(i).append(':').append(LATIN).toString().length();
        return sum;
    }

    static long cleared_references() {
        for (int i = 0; i < ROUNDS * N; i++) ((WeakReference<?>) (sink = new WeakReference<>(LATIN))).clear();
        return 0;
    }

    static long notifications() {
        for (int i = 0; i < ROUNDS * N; i++) synchronized (OBJECTS) { OBJECTS.notifyAll(); }
        return 0;
    }

    static long big_shifts() {
        long sum = 0;
        for (int i = 0; i < N; i++) sum += BIG.shiftLeft(i % 31 + 1).shiftRight(i % 29 + 1).bitLength();
        return sum;
    }

    static long big_division() {
        long sum = 0;
        for (int i = 0; i < 100; i++) sum += BIG.divide(DIVISOR).bitLength();
        return sum;
    }

    static long chacha_poly() throws GeneralSecurityException {
        Cipher cipher = Cipher.getInstance("ChaCha20-Poly1305");
        long sum = 0;
        for (int i = 0; i < 100; i++) {
            byte[] nonce = new byte[12];
            nonce[0] = (byte) i;
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(MESSAGE, 0, 32, "ChaCha20"), new IvParameterSpec(nonce));
            sum += cipher.doFinal(MESSAGE)[MESSAGE.length];
        }
        return sum;
    }

    private static long sign(String algorithm, KeyPair keys) throws GeneralSecurityException {
        Signature signature = Signature.getInstance(algorithm);
        signature.initSign(keys.getPrivate());
        signature.update(MESSAGE, 0, 100);
        byte[] signed = signature.sign();
        signature.initVerify(keys.getPublic());
        signature.update(MESSAGE, 0, 100);
        return signature.verify(signed) ? 1 : 0;
    }

    static long curve_signatures() throws GeneralSecurityException {
        return sign("SHA256withECDSA", CURVE_KEYS);
    }

    static long lattice_signatures() throws GeneralSecurityException {
        return sign("ML-DSA", SIGNING_KEYS);
    }

    static long lattice_secrets() throws GeneralSecurityException {
        KEM kem = KEM.getInstance("ML-KEM");
        KEM.Encapsulated sent = kem.newEncapsulator(LATTICE_KEYS.getPublic()).encapsulate();
        return kem.newDecapsulator(LATTICE_KEYS.getPrivate()).decapsulate(sent.encapsulation()).equals(sent.key()) ? 1 : 0;
    }
}
