//! Identities that tie the references to one another.

use crate::ops::worked::{dot, evaluate, scattered};

const WINDOW: &str = "in=[7,6],ic=3,kernel=[3,2],batch=2,stride=[2,1],pad=[1,2],dilation=[1,3]";
/// That window has 4 x 7 positions, and 18 taps in all.
const ROWS: usize = 4 * 7 * 18 * 2;
const SIGNAL: usize = 7 * 6 * 3 * 2;

#[test]
fn a_convolution_is_a_product_of_its_patches() {
    let (kernel, signal) = (scattered(18 * 5), scattered(SIGNAL));
    let patches = evaluate(&format!("IM2COL({WINDOW})"), &[("b", &signal)]);
    let product = evaluate("MUL_MAT(k=18,m=28,n=5,bs=[2,1])", &[("a", &patches), ("b", &kernel.repeat(2))]);
    for op in ["CONV_2D", "ggml_conv_2d"] {
        assert_eq!(
            evaluate(&format!("{op}({WINDOW},oc=5)"), &[("a", &kernel), ("b", &signal)]),
            product,
            "{op}"
        );
    }
}

#[test]
fn three_dimensions_with_one_plane_are_two() {
    let given = [("a", &scattered(18 * 5)[..]), ("b", &scattered(SIGNAL))];
    let solid = "in=[7,1,6],ic=3,oc=5,kernel=[3,1,2],batch=2,stride=[2,3,1],pad=[1,0,2],dilation=[1,2,3]";
    assert_eq!(
        evaluate(&format!("CONV_3D({solid})"), &given),
        evaluate(&format!("CONV_2D({WINDOW},oc=5)"), &given)
    );
}

#[test]
fn im2col_back_is_the_adjoint_of_im2col() {
    let (signal, rows) = (scattered(SIGNAL), scattered(ROWS));
    let forward = dot(&evaluate(&format!("IM2COL({WINDOW})"), &[("b", &signal)]), &rows);
    assert_eq!(forward, dot(&signal, &evaluate(&format!("IM2COL_BACK({WINDOW})"), &[("a", &rows)])));
    assert_ne!(forward, 0.0);
}

#[test]
fn a_transposed_convolution_is_the_adjoint_of_a_convolution() {
    let (kernel, large, small) =
        (scattered(3 * 2 * 3 * 5), scattered(7 * 4 * 3 * 2), scattered(3 * 2 * 5 * 2));
    let down = evaluate(
        "CONV_2D(in=[7,4],ic=3,oc=5,kernel=[3,2],batch=2,stride=[2,2])",
        &[("a", &kernel), ("b", &large)],
    );
    let up = evaluate(
        "CONV_TRANSPOSE_2D(in=[3,2],ic=5,oc=3,kernel=[3,2],batch=2,stride=2)",
        &[("a", &kernel), ("b", &small)],
    );
    assert_eq!(dot(&down, &small), dot(&large, &up));
    assert_ne!(dot(&down, &small), 0.0);
}

#[test]
fn the_hadamard_matrix_is_its_own_inverse() {
    let (case, x) = ("MUL_MAT(hint=hadamard,k=64,m=64,n=5)", scattered(320));
    let once = evaluate(case, &[("b", &x)]);
    assert_ne!(once, x);
    assert_eq!(evaluate(case, &[("b", &once)]), x);
}
