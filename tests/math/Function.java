import java.util.Random;

/** The functions, and where they are likely to go wrong. Only pow has a second argument. */
enum Function {
  SIN,
  COS,
  TAN,
  EXP,
  LOG,
  LOG10,
  POW;

  /** Each is extremely close to a multiple of a quarter turn. */
  private static final double[] HARD_ANGLES = {
    0x1.6c6cbc45dc8dep5, 0x1.b951f1572eba5p23, 0x1.065c829d6873p39, 0x1.e50fec1788957p98, 0x1.6ac5b262ca1ffp849
  };

  double apply(double x, double y) {
    return switch (this) {
      case SIN -> Math.sin(x);
      case COS -> Math.cos(x);
      case TAN -> Math.tan(x);
      case EXP -> Math.exp(x);
      case LOG -> Math.log(x);
      case LOG10 -> Math.log10(x);
      case POW -> Math.pow(x, y);
    };
  }

  double applyStrictly(double x, double y) {
    return switch (this) {
      case SIN -> StrictMath.sin(x);
      case COS -> StrictMath.cos(x);
      case TAN -> StrictMath.tan(x);
      case EXP -> StrictMath.exp(x);
      case LOG -> StrictMath.log(x);
      case LOG10 -> StrictMath.log10(x);
      case POW -> StrictMath.pow(x, y);
    };
  }

  /** The sign of the slope along x. */
  double direction(double x, double y) {
    return switch (this) {
      case SIN -> Math.signum(StrictMath.cos(x));
      case COS -> -Math.signum(StrictMath.sin(x));
      case POW -> Math.signum(y);
      default -> 1;
    };
  }

  /** An argument with a finite result. Many lie where a routine changes its method or its table's entry. */
  double anyX(Random random) {
    double sign = random.nextBoolean() ? 1 : -1;
    int kind = random.nextInt(6);
    return switch (this) {
      case SIN, COS, TAN -> sign * switch (kind) {
        case 0 -> random.nextDouble(7);
        case 1 -> Math.scalb(1.0, random.nextInt(-30, 40));
        case 2 -> random.nextInt(1, 1024) * Math.PI / 256;
        case 3 -> random.nextLong(1, 2L << random.nextInt(40)) * Math.PI / 2;
        case 4 -> HARD_ANGLES[random.nextInt(HARD_ANGLES.length)];
        default -> Math.scalb(random.nextDouble(1, 2), random.nextInt(-60, 1023));
      };
      case EXP -> switch (kind) {
        case 0 -> random.nextDouble(-746, 709.7);
        case 1 -> sign * random.nextInt(700, 710);
        case 2, 3 -> sign * (random.nextInt(256) + 0.5) * StrictMath.log(2) / 128;
        default -> sign * Math.scalb(random.nextDouble(1, 2), random.nextInt(-60, 5));
      };
      default -> switch (kind) {
        case 0, 1 -> random.nextDouble(0.5, 2);
        case 2 -> 1 + sign * Math.scalb(random.nextDouble(1, 2), random.nextInt(-52, -4));
        case 3, 4 -> (random.nextInt(128, 512) * 2 + 1) / 512.0;
        default -> Math.scalb(random.nextDouble(1, 2), random.nextInt(-1060, 1023));
      };
    };
  }

  double anyY(Random random, double x) {
    return random.nextBoolean() ? random.nextDouble(-0.9, 0.9) : random.nextDouble(-746, 709) / StrictMath.log(x);
  }
}
